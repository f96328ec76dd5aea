"""The web process. It never imports torch."""
