import sys

import lastrites

pytest_plugins = ["lastrites.plugin"]

notes = lastrites.declare_subject(
    "notes",
    command=[sys.executable, "-m", "kopf", "run", "--standalone", "controller.py"],
    sample="sample.yaml",
    crds=["crd.yaml"],
    flags=["--namespace={namespace}"],
    env={"NOTES_KUBECONFIG": "{kubeconfig}"},
    ready="Initial authentication has finished",
    reconciled=lambda note: note.has("status", "phase", value="Ready"),
    keeps=["PersistentVolumeClaim"],
    quiet_seconds=0.3,
    retry_seconds=1,
    timeout_seconds=20,
)
