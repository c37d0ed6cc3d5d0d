"""Explains why objects are still terminating.

An inventory is taken from a live cluster or from a scenario's history. A diagnosis follows what waits for
what, asks each module of `causes` about what it finds there, and ranks the answers. It is told as text or as
JSON. Every stage is linear in the objects.
"""
