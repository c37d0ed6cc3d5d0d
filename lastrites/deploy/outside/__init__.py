"""The user's side of what lies outside Kubernetes: their fakes, and their inventory of what those hold."""
