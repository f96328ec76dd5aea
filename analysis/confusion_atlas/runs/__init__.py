"""The run folder: its writer, its reader and its tables."""
