"""The one list of derived analyses."""
