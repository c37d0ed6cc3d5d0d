"""The names by which lastrites knows its own things, in a cluster and in a history."""

import re

MAIN_CLUSTER = "cluster"  # the one that every scenario has; a subject may ask for more
KUBECONFIG_FLAGS = {"--seed-kubeconfig": "seed"}  # each gives the kubeconfig of the cluster with that name
SCENARIO = "scenario"  # the actor behind what a scenario writes itself
CONTROLLER_MANAGER, SCHEDULER = "kube-controller-manager", "kube-scheduler"
KUBELET, CSI_DRIVER = SIMULATORS = "kubelet", "csi-driver"  # the actors that a full cluster simulates

OUTSIDE = "outside"  # stands for the cluster, and the kind, of whatever is not in Kubernetes
HOLD = "lastrites.example/hold"  # stands for any other controller's finalizer
OPERATOR_FILE = "contract"  # in which a command hands pytest the operator that it was given
NUDGE = "lastrites.example/nudge"  # an annotation whose change has a controller look again

# On everything that the harness creates. Its value is the scenario's id, or SET_UP.
OWNER_LABEL = "lastrites/owner"
SET_UP = "set-up"
NAMESPACE_PREFIX = "lastrites-"
NOBODY = "00000000-0000-0000-0000-000000000000"  # the UID of an owner that never existed

# Kinds and names of what Kubernetes puts into a namespace unasked.
IN_EVERY_NAMESPACE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}


def is_scenario_namespace(name: str) -> bool:
    return re.fullmatch(rf"{NAMESPACE_PREFIX}[0-9a-f]{{8}}", name) is not None
