import lastrites

pytest_plugins = ["lastrites.plugin"]

queue_operator = lastrites.declare_subject(
    "queue-operator",
    command="kopf run --standalone --all-namespaces queues.py",
    crds="crd.yaml",
    sample="sample.yaml",
    reconciled=lambda queue: queue.has("status", "phase", value="Ready"),
    retry_seconds=1,
)
