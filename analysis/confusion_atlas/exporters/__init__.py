"""Writing a run's tables, graphs and pictures as files."""
