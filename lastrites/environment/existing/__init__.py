"""A cluster whose control plane someone else runs, reached by a kubeconfig."""
