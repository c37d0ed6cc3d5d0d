"""Kueue as it ships. Its sample is a Job, with the queues that admit it."""

from lastrites import GoModule, declare_subject

MODULE = GoModule("sigs.k8s.io/kueue", "v0.17.0", "cmd/kueue")

kueue = declare_subject(
    "kueue",
    command=MODULE,
    manifests="config/default",
    sample="job.yaml",
)
