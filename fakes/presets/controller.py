"""What both controllers share: they watch the Presets of one API server, and nothing else."""

import time
from abc import ABC, abstractmethod

from fakes.presets import PRESET
from lastrites.kube.api import Api
from lastrites.kube.kinds import Json
from lastrites.kube.watch import Watch
from lastrites.kube.work_queue import WorkQueue


def log(text: str) -> None:
    print(f"[model] {text}", flush=True)


class PresetController(ABC):
    def __init__(self, api: Api) -> None:
        self.api = api
        self.cache: dict[str, Json] = {}
        self.queue: WorkQueue[str] = WorkQueue(type(self).__name__, self.reconcile, log)

    @abstractmethod
    def reconcile(self, name: str) -> None: ...

    def run(self) -> None:
        watch = Watch(self.api, PRESET, self._notice)
        log(f"{type(self).__name__} is watching Presets")
        while True:
            time.sleep(0.5)
            watch.check()
            self.queue.check()

    def _notice(self, change: str, preset: Json) -> None:
        name = preset["metadata"]["name"]
        if change == "DELETED":
            self.cache.pop(name, None)
        else:
            self.cache[name] = preset
        self.queue.add(name)
