"""From the scores of any model to a list: who may be told of what, what is open and worth going to, and variety."""
