"""Everything that happened in a scenario, in the order in which the harness learnt of it."""
