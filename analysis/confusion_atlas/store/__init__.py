"""The run folder, its one writer, and the caches."""
