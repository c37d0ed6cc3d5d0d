"""What a scenario is written with: a cluster, its objects, conditions on them, and assertions."""
