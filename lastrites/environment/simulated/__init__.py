"""Nodes and storage with no machine behind them. They write what a kubelet and a CSI driver would."""
