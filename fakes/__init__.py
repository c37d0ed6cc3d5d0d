"""What lies outside Kubernetes, faked: a cloud, providers and Nodes. Also the preset model."""
