"""Leases, by which something shows that it is still alive."""

from datetime import UTC, datetime

from lastrites.kube.kinds import Kind

LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")


def micro_time() -> str:
    """Now, with the six decimals that a Lease insists on."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
