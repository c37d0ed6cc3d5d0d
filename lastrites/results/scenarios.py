"""What is known of a scenario before it runs: its id, its subject, its bug and what it needs."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import pytest

from lastrites.deploy.registry import SUBJECTS
from lastrites.environment.setup import ClusterSetup
from lastrites.errors import LastritesError
from lastrites.kube.kinds import Json
from lastrites.results.known_bug import KnownBug
from lastrites.subject import KUBERNETES, Subject


@dataclass(frozen=True)
class Scenario:
    id: str
    claim: str
    subject: Subject
    bug: KnownBug | None
    report: Json | None
    slow: bool
    extended: bool
    full_cluster: bool

    @property
    def needs(self) -> list[str]:
        """Beyond the small cluster, and a few seconds."""
        subject = self.subject
        wanted = {
            f"a build of {subject.name}": bool(subject.module),
            "the full cluster": self.full_cluster,
            f"{len(subject.clusters)} clusters": bool(subject.more_clusters),
            "a long wait": self.slow,
        }
        return [need for need, applies in wanted.items() if applies]

    def as_json(self) -> Json:
        bug = self.bug and {name: value for name, value in asdict(self.bug).items() if name != "only"}
        return {
            "scenario": self.id,
            "claim": self.claim,
            "slow": self.slow,
            "report": self.report,
            "bug": bug,
        }


def scenario_of(item: pytest.Item) -> Scenario | None:
    """None for a test that uses no cluster of ours."""
    if not isinstance(item, pytest.Function) or "lastrites_run" not in item.fixturenames:
        return None
    subject = next((SUBJECTS[name] for name in item.fixturenames if name in SUBJECTS), KUBERNETES)
    parameter = item.callspec.id if hasattr(item, "callspec") else None
    bugs = (mark.args[0] for mark in item.iter_markers("known_bug"))
    report = item.get_closest_marker("report")
    return Scenario(
        id=item.name.removeprefix("test_"),
        claim=" ".join((inspect.getdoc(item.function) or "").partition("\n\n")[0].split()),
        subject=subject,
        bug=next((bug for bug in bugs if bug.only in (None, parameter)), None),
        report=dict(zip(("title", "url"), report.args, strict=True)) if report else None,
        slow=item.get_closest_marker("slow") is not None,
        extended=item.get_closest_marker("extended") is not None,
        full_cluster=item.get_closest_marker("full_cluster") is not None or setup_of(item, subject).full,
    )


def setup_of(item: pytest.Item, subject: Subject) -> ClusterSetup:
    if mark := item.get_closest_marker("full_cluster"):
        try:
            return _full(*mark.args, **mark.kwargs)
        except TypeError as mistake:
            raise LastritesError(str(mistake).replace("_full()", "the mark full_cluster")) from None
    implied = "lastrites_full_cluster" in getattr(item, "fixturenames", ())
    return ClusterSetup(full=True) if implied else ClusterSetup.of(subject)


def _full(
    *,
    feature_gates: Mapping[str, bool] | None = None,
    api_server: Sequence[str] = (),
    controller_manager: Sequence[str] = (),
    since: str | None = None,
) -> ClusterSetup:
    if isinstance(api_server, str) or isinstance(controller_manager, str):
        raise TypeError("_full() takes lists of flags")
    if not isinstance(feature_gates or {}, Mapping):
        raise TypeError('_full() takes feature gates like {"Name": True}')
    gates = sorted(f"{name}={str(on).lower()}" for name, on in (feature_gates or {}).items())
    return ClusterSetup(True, tuple(api_server), tuple(controller_manager), tuple(gates), since)
