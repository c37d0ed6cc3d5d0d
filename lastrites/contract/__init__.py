"""A user's own controller as the subject, and the deletion contract that it can be held to."""
