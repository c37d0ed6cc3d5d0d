"""A control plane of local processes, which lastrites starts and wholly controls."""
