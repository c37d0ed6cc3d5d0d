"""Loaded only in the explorer's workers: runs one workload once for each job that the search sends.

xdist would need every plan at collection, and the plans come from the first runs.
"""

import inspect
import json
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from lastrites import Build, DeletionContract, Operator, life_cycle, timeouts
from lastrites.deploy.registry import SUBJECTS
from lastrites.errors import BadInput
from lastrites.explore.oracles import Violation
from lastrites.explore.plan import Plan
from lastrites.explore.rehearsal import Rehearsal
from lastrites.explore.state import Reference
from lastrites.explore.trial import PATIENCE, Trial
from lastrites.explore.workers import REPLY_PREFIX
from lastrites.kube.kinds import Json
from lastrites.plugin.fixtures import RUN
from lastrites.plugin.options import SETTINGS
from lastrites.plugin.session import ENVIRONMENT, OBSTACLE
from lastrites.plugin.verdicts import EVIDENCE_OF_SUCCESS, RESULT
from lastrites.results.scenarios import scenario_of


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--explorer-jobs", metavar="PIPE")
    parser.addoption("--explorer-workload", metavar="NAME")
    parser.addoption("--explorer-changed-sample", metavar="FILE")
    parser.addoption("--explorer-project", metavar="DIR")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Worker(config.option))


class Worker:
    def __init__(self, options: Namespace) -> None:
        self._jobs, self._workload = Path(options.explorer_jobs), options.explorer_workload
        self._changed = options.explorer_changed_sample
        self._job: Json = {}
        self._reply: Json = {}
        self._others: set[str] = set()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Keep the one workload. An empty name means that the command line has chosen it."""
        named = {name: item for item in reversed(items) if (name := _workload_name(item))}
        self._others = set(named)
        if self._workload:
            items[:] = [named[self._workload]] if self._workload in named else []
        else:
            items[:] = [item for item in items if scenario_of(item)][:1]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.testsfailed:
            return None  # pytest will tell of the error in collection
        if not session.items:
            _send({"missing": sorted(self._others)})
            return True
        if obstacle := session.config.stash.get(OBSTACLE, None):
            _send({"obstacle": str(obstacle), "exit_code": obstacle.exit_code})
            return True
        (item,) = session.items
        with self._jobs.open() as jobs:
            _send({"ready": True})
            for line in jobs:
                self._job, self._reply = json.loads(line), {}
                item.stash = pytest.Stash()
                with _as_it_ships(item) if self._job.get("patient") else nullcontext(False) as slowed:
                    self._job["slowed"] = slowed
                    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                _send({**self._reply, "result": item.stash[RESULT].as_json()})
        return True

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool:
        run, job, call = pyfuncitem.stash[RUN], self._job, self._call_of(pyfuncitem)
        pyfuncitem.stash[EVIDENCE_OF_SUCCESS] = False
        if "pace" in job:
            self._reply = Rehearsal(run, job["pace"]).perform(call) | {"source": _source(pyfuncitem, call)}
            for operator in (each for each in call.fixtures.values() if isinstance(each, Operator)):
                operator.outside.refuse_a_blind_pass(operator.samples.all)
            self._reply["unreliable"] += _declared(pyfuncitem, "unreliable")
            self._reply["with_shortcuts"] = bool(_shortcuts(pyfuncitem, run.build))
            return True
        plan = Plan.from_json(job["plan"])
        trial = Trial(run, plan, Reference(**job["reference"]), job["deletes"])
        try:
            trial.perform(call, patient=job["patient"] and not job["slowed"], probing=job["probing"])
        except Violation as violation:
            self._reply = {"violation": violation.as_json(run) | {"needs": trial.needs}}
            raise
        self._reply = {"second_faults": [each.as_json() for each in trial.second_faults()]}
        return True

    def _call_of(self, item: pytest.Function) -> "_Call":
        """The deletion contract's mark stands for the life cycle of its subject's sample."""
        fixtures = {name: item.funcargs[name] for name in inspect.signature(item.obj).parameters}
        if self._workload and isinstance(item.instance, DeletionContract):
            operator = next(each for each in item.funcargs.values() if isinstance(each, Operator))
            constants = {"changed": self._changed} if self._changed else {}
            return _Call(life_cycle, {"operator": operator, "step": item.stash[RUN].steps}, constants)
        if self._changed:
            raise BadInput(
                f"--changed-sample is for a subject's sample, and {item.name} has steps of its own"
            )
        return _Call(item.obj, fixtures, {})


@dataclass(frozen=True)
class _Call:
    function: Callable[..., object]
    fixtures: dict[str, object]
    constants: Json

    def __call__(self) -> None:
        self.function(**self.fixtures, **self.constants)


@contextmanager
def _as_it_ships(item: pytest.Item) -> Iterator[bool]:
    """Without the flags that the workload's mark names as `shortcuts`: a finding must not be their doing.

    True if it had any. The subject is then slower, so every wait is longer already.
    """
    scenario = scenario_of(item)
    assert scenario
    environment, subject = item.config.stash[ENVIRONMENT], scenario.subject
    build, scale = environment.builds[subject], timeouts.scale
    if not (shortcuts := _shortcuts(item, build)):
        yield False
        return
    environment.evict()
    environment.builds[subject] = replace(build, flags=tuple(it for it in build.flags if it not in shortcuts))
    timeouts.scale *= PATIENCE
    try:
        yield True
    finally:
        environment.evict()
        environment.builds[subject], timeouts.scale = build, scale


def _shortcuts(item: pytest.Item, build: Build) -> set[str]:
    return set(_declared(item, "shortcuts")).intersection(build.flags)


def _declared(item: pytest.Item, what: str) -> list[str]:
    mark = item.get_closest_marker("workload")
    declared = mark.kwargs.get(what, []) if mark else []
    return [declared] if isinstance(declared, str) else list(declared)


def _send(reply: Json) -> None:
    print(f"\n{REPLY_PREFIX}{json.dumps(reply)}", flush=True)


def _workload_name(item: pytest.Item) -> str | None:
    mark, scenario = item.get_closest_marker("workload"), scenario_of(item)
    if not mark or not scenario:
        return None
    return str(mark.args[0]) if mark.args else scenario.subject.name


def _source(item: pytest.Function, call: _Call) -> Json:
    """What a scenario file needs in order to call this workload again."""
    scenario, settings = scenario_of(item), item.config.stash[SETTINGS]
    assert scenario
    starters = [name for name in item.fixturenames if name in SUBJECTS]
    # A fixture of the workload's own class is out of another file's reach, but what it stands for is not.
    fixtures = {
        name: next((each for each in starters if item.funcargs[each] is value), name)
        for name, value in call.fixtures.items()
    }
    if hasattr(item, "callspec"):
        raise BadInput(f"{item.name} has parameters, and a workload must be one plain scenario")
    found_on: Json = {"subject": scenario.subject.name}
    if choice := settings.choices.get(scenario.subject.name):
        named = "installed" if choice.source == "installed" else choice.path
        found_on["what"] = "@".join(map(str, filter(None, (named, choice.version))))
    elif scenario.subject.default.source == "release" and scenario.subject.default.version:
        found_on["what"] = scenario.subject.default.version
    if flags := settings.flags.get(scenario.subject.name):
        found_on["flags"] = [item.stash[RUN].redactor.text(flag) for flag in flags]
    return {
        "module": call.function.__module__,
        "function": call.function.__qualname__,
        "arguments": fixtures,
        "constants": call.constants,
        "fixtures": list(dict.fromkeys([*starters, *fixtures.values()])),
        **_project(item),
        "found_on": found_on,
    }


def _project(item: pytest.Function) -> Json:
    """Where its fixtures are. An operator that was handed over has a project among the results."""
    if written := item.config.option.explorer_project:
        return {"import_root": written, "conftests": [str(Path(written, "conftest.py"))]}
    conftests = (str(folder / "conftest.py") for folder in reversed(item.path.parents))
    return {
        "import_root": str(item.path.parents[item.module.__name__.count(".")]),
        "conftests": list(filter(item.config.pluginmanager.has_plugin, conftests)),
    }
