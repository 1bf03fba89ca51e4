"""What `parallel.cluster` runs on. Only this package imports Ray."""
