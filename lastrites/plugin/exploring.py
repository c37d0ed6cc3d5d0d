"""Runs workloads under the plans of `lastrites explore`."""
