"""Marks the Clusters of a Preset that it sees terminating. It never clears a mark."""

from fakes.presets import CLUSTER, MARK, PRESET_NAME, USES_PRESET_LABEL, WORKER_LABEL
from fakes.presets.controller import PresetController, log

LINKED = f"{USES_PRESET_LABEL}=true,!{WORKER_LABEL}"


class SeedController(PresetController):
    def reconcile(self, name: str) -> None:
        preset = self.cache.get(name)
        if preset is None or "deletionTimestamp" not in preset["metadata"]:
            return
        for cluster in self.api.items(CLUSTER, labelSelector=LINKED):
            annotations = cluster["metadata"].get("annotations", {})
            if annotations.get(PRESET_NAME) == name and annotations.get(MARK) != "deleted":
                annotations[MARK] = "deleted"
                self.api.update(cluster)
                log(f"marked Cluster {cluster['metadata']['name']}: Preset {name} is terminating")
