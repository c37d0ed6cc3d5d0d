"""KubeRay's operator as it ships. rayjob.yaml is a second sample."""

from lastrites import GoModule, declare_subject

kuberay = declare_subject(
    "kuberay",
    command=GoModule("github.com/ray-project/kuberay/ray-operator", "v1.5.0"),
    manifests="config/default",
    sample="raycluster.yaml",
)
