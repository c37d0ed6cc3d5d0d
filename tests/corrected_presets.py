"""The preset controllers as they should be, to show that a correct fix passes. It runs as the model does.

The synchronizer alone knows whether the master has a Preset, so it sets and clears the marks on every seed.
"""

import sys

from fakes.presets import CLUSTER, MARK, PRESET, PRESET_NAME
from fakes.presets.seed import LINKED, SeedController
from fakes.presets.synchronizer import Synchronizer
from lastrites.kube.api import Api, tolerating
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import dig
from lastrites.kube.watch import Watch


class CorrectedSynchronizer(Synchronizer):
    def run(self):
        for seed in self.seeds:
            Watch(seed, CLUSTER, self.notice_cluster, labelSelector=LINKED)
        super().run()

    def notice_cluster(self, change, cluster):
        if name := dig(cluster, "metadata", "annotations", PRESET_NAME):
            self.queue.add(name)

    def reconcile(self, name):
        super().reconcile(name)
        # Clusters first: one that was linked after the Preset was read would be judged by a stale answer.
        linked = [(seed, each) for seed in self.seeds for each in seed.items(CLUSTER, labelSelector=LINKED)]
        preset = self.api.get(PRESET, name)
        mark = "deleted" if preset is None or "deletionTimestamp" in preset["metadata"] else None
        for seed, cluster in linked:
            annotations = cluster["metadata"].get("annotations", {})
            if annotations.get(PRESET_NAME) == name and annotations.get(MARK) != mark:
                with tolerating(404):
                    seed.patch(
                        CLUSTER, cluster["metadata"]["name"], {"metadata": {"annotations": {MARK: mark}}}
                    )


if __name__ == "__main__":
    role, *kubeconfigs = sys.argv[1:]
    first, *seeds = (Api(load_kubeconfig(each)) for each in kubeconfigs)
    (CorrectedSynchronizer(first, seeds) if role == "synchronizer" else SeedController(first)).run()
