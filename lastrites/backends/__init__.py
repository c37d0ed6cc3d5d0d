"""Where a control plane comes from: embedded processes, kind, or a cluster that already exists."""
