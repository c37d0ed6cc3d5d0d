"""Running under pytest-xdist."""
