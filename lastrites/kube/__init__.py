"""A thin client for the Kubernetes API, in which objects are plain dictionaries."""
