"""What a user says about an operator: on the command line, in lastrites.toml or to `declare_subject`."""
