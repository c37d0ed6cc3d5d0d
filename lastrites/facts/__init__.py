"""What is true of a history or of a snapshot: pure functions with no I/O and no prose, for every judge."""
