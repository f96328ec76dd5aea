"""The durable job queue, its client and the worker."""
