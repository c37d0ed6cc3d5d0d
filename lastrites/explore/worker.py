"""A pytest plugin that runs one workload over and over, once for each job that the search sends it.

xdist would need every plan at collection, and the plans come from the first runs.
"""

import inspect
import json
import sys
from pathlib import Path

import pytest

from lastrites.errors import BadInput
from lastrites.explore.oracles import Violation
from lastrites.explore.plan import Plan
from lastrites.explore.state import Reference
from lastrites.explore.trial import Rehearsal, Trial
from lastrites.kube.kinds import Json
from lastrites.plugin.fixtures import STAGE
from lastrites.plugin.options import SETTINGS
from lastrites.plugin.scenarios import SUBJECTS, scenario_of
from lastrites.plugin.session import OBSTACLE
from lastrites.plugin.verdicts import ROW

REPLY_PREFIX = "lastrites-reply: "


class Worker:
    def __init__(self, jobs: str, workload: str) -> None:
        self._jobs, self._workload = Path(jobs), workload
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
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                _send({**self._reply, "row": item.stash[ROW]})
        return True

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool:
        stage, job = pyfuncitem.stash[STAGE], self._job
        stage.evidence_of_success = False
        wanted = inspect.signature(pyfuncitem.obj).parameters
        arguments = {name: pyfuncitem.funcargs[name] for name in wanted}

        def workload() -> None:
            pyfuncitem.obj(**arguments)

        if "linger" in job:
            self._reply = Rehearsal(stage, linger=job["linger"]).run(workload)
            self._reply["source"] = _source(pyfuncitem, arguments)
            return True
        plan = job["plan"] and Plan.from_json(job["plan"])
        try:
            Trial(stage, plan, Reference(**job["reference"]), job["deletes"]).run(
                workload, patient=job["patient"]
            )
        except Violation as violation:
            summary = stage.redactor.text(violation.summary).replace(stage.id, "<id>")
            found = {"oracle": violation.oracle, "about": violation.about, "expect": violation.expect}
            self._reply = {"violation": {**found, "summary": summary}}
            raise
        return True


def _send(reply: Json) -> None:
    print(f"\n{REPLY_PREFIX}{json.dumps(reply)}", flush=True)


def _workload_name(item: pytest.Item) -> str | None:
    mark, scenario = item.get_closest_marker("workload"), scenario_of(item)
    if not mark or not scenario:
        return None
    return str(mark.args[0]) if mark.args else scenario.subject.name


def _source(item: pytest.Function, arguments: dict[str, object]) -> Json:
    """What a scenario file needs in order to call this workload again."""
    scenario, settings = scenario_of(item), item.config.stash[SETTINGS]
    assert scenario
    starters = [name for name in item.fixturenames if name in SUBJECTS]
    # A fixture of the workload's own class is out of another file's reach, but what it stands for is not.
    fixtures = {
        name: next((each for each in starters if item.funcargs[each] is value), name)
        for name, value in arguments.items()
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
        found_on["flags"] = [item.stash[STAGE].redactor.text(flag) for flag in flags]
    module = sys.modules[item.module.__name__]
    return {
        "module": item.function.__module__,
        "function": item.function.__qualname__,
        "arguments": fixtures,
        "fixtures": list(dict.fromkeys([*starters, *fixtures.values()])),
        "import_root": str(Path(str(module.__file__)).parents[module.__name__.count(".")]),
        "conftests": [
            str(folder / "conftest.py")
            for folder in reversed(item.path.parents)
            if item.config.pluginmanager.has_plugin(str(folder / "conftest.py"))
        ],
        "found_on": found_on,
    }
