"""Containers without an engine: bubblewrap, with only the files and the network that it is given."""

from lastrites.host.sandbox.bubblewrap import VARIABLE, obstacle

__all__ = ["VARIABLE", "obstacle"]
