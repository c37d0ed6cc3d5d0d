"""A Helm chart's hooks: each is made at its time, and goes as its policy says."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from lastrites.deploy.pod.spec import TASK_KINDS
from lastrites.environment.control_plane import ControlPlane
from lastrites.errors import BadInput, LastritesError, NotApplicable
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import CRD, NAMESPACE, Json, dig, name_and_namespace
from lastrites.kube.manifests import blaming


class Hooks:
    """`run_to_end` runs a Job's Pod. The Job itself is not created, or a simulated Pod would end it."""

    def __init__(
        self, plane: ControlPlane, hooks: Sequence[Json], run_to_end: Callable[[Json], None]
    ) -> None:
        self._plane, self._hooks, self._run_to_end = plane, hooks, run_to_end
        self._present: list[Json] = []

    def at(self, event: str) -> list[Json]:
        """In Helm's order."""
        due = (each for each in self._hooks if event in _listed(each, "helm.sh/hook"))
        return sorted(
            due, key=lambda each: (_weight(each), each["metadata"]["name"], each["kind"] in TASK_KINDS)
        )

    def run(self, event: str) -> None:
        for hook in self.at(event):
            try:
                self._make(hook)
            except (BadInput, NotApplicable):
                raise
            except LastritesError as error:
                name = f"{hook['kind']} {hook['metadata']['name']}"
                raise LastritesError(
                    f"the chart's {event} hook, the {name}, did not succeed: {error}\n"
                    "Give it what it lacks, or turn it off in the chart's values."
                ) from None
        for hook in self.at(event):
            if "hook-succeeded" in _listed(hook, "helm.sh/hook-delete-policy"):
                self._remove(hook)

    def close(self) -> None:
        for hook in list(self._present):
            with suppress(LastritesError):  # it has died with its control plane, whose own error says so
                self._remove(hook)

    def _make(self, hook: Json) -> None:
        if hook["kind"] in TASK_KINDS:
            with blaming(hook), tolerating(409):
                namespaced = hook["metadata"] | {"namespace": name_and_namespace(hook)[1]}
                self._plane.api.create(hook | {"metadata": namespaced}, dryRun="All")
            self._run_to_end(hook)
        elif hook["kind"] == CRD.name:
            self._plane.install_crds([hook])
        else:
            self._remove(hook)
            with blaming(hook):
                self._plane.install(hook)
            self._present += [] if hook["kind"] == NAMESPACE.name else [hook]

    def _remove(self, hook: Json) -> None:
        if hook in self._present:
            self._present.remove(hook)
            self._plane.uninstall(hook)


def _listed(hook: Json, annotation: str) -> list[str]:
    return [each.strip().lower() for each in str(dig(hook, "metadata", "annotations", annotation)).split(",")]


def _weight(hook: Json) -> int:
    with suppress(ValueError):
        return int(_listed(hook, "helm.sh/hook-weight")[0])
    return 0
