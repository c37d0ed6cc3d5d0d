"""Verdicts, and the files and words in which they are given."""
