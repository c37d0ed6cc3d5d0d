"""A scenario's history as evidence: saved, read back and drawn."""
