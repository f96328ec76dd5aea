"""What is derived from a stored run: tables, findings and comparisons."""
