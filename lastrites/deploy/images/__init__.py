"""Container images without an engine: pulled or read from a file, and unpacked into a folder."""
