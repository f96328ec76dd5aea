"""Reference networks and their training loop."""
