"""A whole day out: which places, in what order, and when."""
