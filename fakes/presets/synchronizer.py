"""Mirrors the master's Presets to every seed."""

from fakes.presets import CLEANUP_FINALIZER, PRESET
from fakes.presets.controller import PresetController, log
from lastrites.kube.api import Api, tolerating
from lastrites.kube.kinds import Json


class Synchronizer(PresetController):
    def __init__(self, master: Api, seeds: list[Api]) -> None:
        super().__init__(master)
        self.seeds = seeds

    def reconcile(self, name: str) -> None:
        preset = self.api.get(PRESET, name)
        if preset is None:
            return
        finalizers = preset["metadata"].get("finalizers", [])
        if "deletionTimestamp" not in preset["metadata"]:
            if CLEANUP_FINALIZER not in finalizers:
                self._set_finalizers(preset, [*finalizers, CLEANUP_FINALIZER])
            for seed in self.seeds:
                self._mirror(preset, seed)
        elif CLEANUP_FINALIZER in finalizers:
            for seed in self.seeds:
                with tolerating(404):
                    seed.delete(PRESET, name)
            self._set_finalizers(preset, [each for each in finalizers if each != CLEANUP_FINALIZER])
            log(f"removed Preset {name} from every seed")

    def _set_finalizers(self, preset: Json, finalizers: list[str]) -> None:
        change = {"finalizers": finalizers, "resourceVersion": preset["metadata"]["resourceVersion"]}
        self.api.patch(PRESET, preset["metadata"]["name"], {"metadata": change})

    def _mirror(self, preset: Json, seed: Api) -> None:
        name, labels = preset["metadata"]["name"], preset["metadata"].get("labels", {})
        copy = seed.get(PRESET, name)
        if copy is None:
            # The copy gets no finalizer, so its seed never sees it terminating.
            seed.create(PRESET.manifest(name, {"labels": labels}, spec=preset["spec"]))
        elif copy["metadata"]["uid"] == preset["metadata"]["uid"]:
            return
        elif (copy["metadata"].get("labels", {}), copy["spec"]) != (labels, preset["spec"]):
            seed.update({**copy, "metadata": {**copy["metadata"], "labels": labels}, "spec": preset["spec"]})
