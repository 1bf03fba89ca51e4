"""What is derived from a log for answering requests. None of it is stored: it is built when it is first needed."""
