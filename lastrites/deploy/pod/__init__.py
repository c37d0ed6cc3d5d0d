"""What a kubelet does for an operator's Pod, done on this machine."""
