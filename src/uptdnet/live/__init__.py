"""Live data: check-ins, changes to places and deletions, from their checking through the store into a log."""
