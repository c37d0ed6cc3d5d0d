"""The world outside Kubernetes, faked: a cloud, providers and Nodes. Also the one model, of the preset controllers."""
