"""A Pod's way to what is outside Kubernetes: its names, its connections, and the calls on those."""
