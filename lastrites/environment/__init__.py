"""What a worker keeps between scenarios, and where its control planes come from."""
