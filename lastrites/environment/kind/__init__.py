"""Clusters in containers, made by kind."""
