"""What `parallel.cluster` runs on: a pool of processes on this machine, or a Ray cluster."""
