"""A fitted model as users meet it: requests, filters and the model file."""
