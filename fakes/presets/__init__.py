"""A MODEL of KKP v2.26.0's two preset controllers, faults included. It is not upstream's code.

tests/test_preset_model.py holds it to recordings of the real ones.
"""

from lastrites.kube.kinds import Kind

MODELLED_VERSION = "v2.26.0"

PRESET = Kind("kubermatic.k8c.io/v1", "Preset", "presets", namespaced=False)
CLUSTER = Kind("kubermatic.k8c.io/v1", "Cluster", "clusters", namespaced=False)

CLEANUP_FINALIZER = "kubermatic.k8c.io/cleanup-seed-preset"
USES_PRESET_LABEL = "is-credential-preset"
WORKER_LABEL = "worker-name"
PRESET_NAME = "presetName"
MARK = "presetInvalidated"
