"""This machine: downloads, builds, processes, ports and keys."""
