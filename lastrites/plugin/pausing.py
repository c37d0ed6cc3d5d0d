"""--hold and --step."""
