"""An operator that keeps a locker for each object in a service outside, and a fake of that service."""
