"""The recording proxy, through which every subject reaches the API server."""
