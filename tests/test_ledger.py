"""What a run removes from someone's cluster, at its end or after a kill, and what it leaves and names."""

import json
import signal
import subprocess
import sys
import time

import pytest

from lastrites.environment.existing.backend import remove_leftovers
from lastrites.environment.existing.ownership import named
from lastrites.errors import BadInput, LastritesError
from lastrites.kube.api import Api
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import (
    API_SERVICE,
    CONFIG_MAP,
    CRD,
    NAMESPACE,
    PERSISTENT_VOLUME,
    SERVICE,
    SERVICE_ACCOUNT,
    WEBHOOK_CONFIGURATIONS,
    dig,
)
from lastrites.names import OWNER_LABEL
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import KUBERNETES, Build, Choice, Subject
from tests.command import child_env
from tests.killed_run import AGGREGATED, HOME, PRIORITY, WIDGET
from tests.theirs import ROLE, THEIRS, cleaned, environment_in, volume, wait


def test_neither_our_label_nor_a_scenarios_name_makes_an_object_ours(theirs, capsys):
    with theirs.having(volume("data")) as (data,):
        with (
            environment_in(theirs, disposable=True) as environment,
            ScenarioRun(environment, KUBERNETES) as run,
        ):
            subject = Api(load_kubeconfig(run.clusters.recorder().plane.proxy.kubeconfig("subject")))
            label = {"labels": {OWNER_LABEL: run.id}}
            subject.create(volume("own"))
            subject.create(ROLE.manifest("own"))
            subject.patch(PERSISTENT_VOLUME, "data", {"metadata": label})
            lookalike = theirs.api.create(ROLE.manifest(f"for-{run.id}", label))
            run.clusters.catch_up()
        assert "deletionTimestamp" not in theirs.current(data)["metadata"]
    assert not theirs.api.get(PERSISTENT_VOLUME, "own")
    assert theirs.current(lookalike) == lookalike
    assert "changed by this run, and left as not ours: PersistentVolume data\n" in capsys.readouterr().err
    theirs.api.delete(ROLE, lookalike["metadata"]["name"])


def test_killed_run_gets_out_of_the_way_and_only_what_is_still_its_own_is_removed(theirs):
    api, command = theirs.api, [sys.executable, "-m", "tests.killed_run", str(theirs.kubeconfig)]
    assert subprocess.run(command, env=child_env()).returncode == -signal.SIGKILL
    api.patch(ROLE, "unanswered-and-changed", {"metadata": {"labels": {"mine": "now"}}})
    wait(lambda: not dig(api.get(CONFIG_MAP, "held", HOME), "metadata", "finalizers"))
    assert not api.get(API_SERVICE, AGGREGATED)
    assert not api.get(SERVICE, "alias", HOME)
    assert not api.items(WEBHOOK_CONFIGURATIONS[1])
    assert api.get(CRD, f"widgets.{WIDGET.group}")["spec"]["conversion"] == {"strategy": "None"}

    apply = {"Content-Type": "application/apply-patch+yaml"}
    same = ROLE.manifest("applied-over", rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}])
    api.request("PATCH", ROLE.path(name="applied-over"), same, query={"fieldManager": "helm"}, headers=apply)
    api.update(ROLE.manifest("replaced"))
    api.delete(ROLE, "re-created")
    api.create(ROLE.manifest("re-created", {"labels": {OWNER_LABEL: "set-up"}}))
    owner = {"apiVersion": ROLE.api_version, "kind": ROLE.name, "name": "owner"}
    owner["uid"] = api.get(ROLE, "owner")["metadata"]["uid"]
    api.create(CONFIG_MAP.manifest("dependent", THEIRS | {"ownerReferences": [owner]}))
    api.create(SERVICE_ACCOUNT.manifest("moved-in", {"namespace": HOME}))

    outcome = remove_leftovers(theirs.kubeconfig)
    assert sorted(outcome.notices) == [
        "ClusterRole applied-over stays, as it has since been changed by helm",
        "ClusterRole owner must stay, for the sake of ConfigMap default/dependent",
        "ClusterRole replaced stays, as it has since been changed by someone who removed its label",
        "ClusterRole unanswered-and-changed stays, as it has since been changed by owner",
        f"Namespace {HOME} must stay, for the sake of ServiceAccount {HOME}/moved-in",
    ]
    assert {"PriorityClass urgent", "ClusterRole unanswered", f"ConfigMap {HOME}/held"} <= {
        named([each]) for each in outcome.removed
    }
    assert not api.get(PRIORITY, "urgent")

    needs_it = Subject("next", lambda choice: Build([], [NAMESPACE.manifest(HOME)]), Choice("release"))
    with (
        pytest.raises(BadInput, match=f"it would replace Namespace {HOME}"),
        environment_in(theirs, needs_it),
    ):
        pass
    api.delete(CONFIG_MAP, "dependent", "default")
    api.delete(SERVICE_ACCOUNT, "moved-in", HOME)
    assert cleaned(theirs) == ["ClusterRole owner", f"Namespace {HOME}"]
    for name in ("applied-over", "replaced", "re-created", "unanswered-and-changed"):
        api.delete(ROLE, name)


def ledger_with(**entries):
    metadata = THEIRS | {"labels": {OWNER_LABEL: "set-up"}}
    return CONFIG_MAP.manifest("lastrites-ledger", metadata, data=entries)


def test_ledger_cannot_claim_what_is_older_than_itself(theirs):
    reader = theirs.api.get(ROLE, "reader")["metadata"]
    wait(
        lambda: (
            theirs.api.create(ROLE.manifest("now"), dryRun="All")["metadata"]["creationTimestamp"]
            > reader["creationTimestamp"]
        )
    )
    entry = {
        "kind": vars(ROLE),
        "namespace": "",
        "name": "reader",
        "uid": reader["uid"],
        "changes": {"owner": time.time() + 60},
    }
    theirs.api.create(ledger_with(**{reader["uid"]: json.dumps(entry)}))
    assert cleaned(theirs) == []


@pytest.mark.parametrize(
    ("stored", "complaint"),
    [(ledger_with(x="{"), "is damaged"), (CONFIG_MAP.manifest("lastrites-ledger", THEIRS), "did not make")],
)
def test_ledger_that_cannot_be_read_stops_the_run_and_is_kept(theirs, stored, complaint):
    with theirs.having(stored) as (made,):
        with pytest.raises(LastritesError, match=complaint):
            remove_leftovers(theirs.kubeconfig)
        assert theirs.current(made) == made


def test_aggregated_api_is_kept_out_of_a_cluster_that_others_use(theirs):
    aggregated = API_SERVICE.manifest(AGGREGATED, spec={"service": {"name": "api", **THEIRS}})
    with environment_in(theirs) as environment:
        assert "--disposable" in environment.plane().objection_to(aggregated)
