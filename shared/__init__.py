"""What the function app and the command line have in common."""
