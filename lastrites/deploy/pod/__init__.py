"""What a kubelet does for a Deployment's container, done for a local program."""
