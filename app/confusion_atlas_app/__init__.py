"""The command line and the dashboard. Nothing here is public but the commands."""
