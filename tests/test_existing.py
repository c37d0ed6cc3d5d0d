"""Runs in a cluster that belongs to someone else, whose objects must come through unchanged."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from fakes import nodes
from fakes.presets import PRESET
from lastrites import Cluster, Kind, bundle
from lastrites.environment.existing.backend import remove_leftovers
from lastrites.errors import BadInput, LastritesError, NotApplicable
from lastrites.host.ports import free_port
from lastrites.host.process import Process
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import (
    CONFIG_MAP,
    CRD,
    NAMESPACE,
    NODE,
    POD,
    SERVICE,
    SERVICE_ACCOUNT,
    WEBHOOK_CONFIGURATIONS,
    dig,
)
from lastrites.kube.leases import LEASE
from lastrites.kube.manifests import load_manifests
from lastrites.kube.removal import items_if_served, remove_by_force
from lastrites.names import OWNER_LABEL
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import KUBERNETES, Build, Choice, Program, Subject
from tests.command import LASTRITES, child_env, executable, lastrites
from tests.shipped import MANAGER, SHIPPED, USUAL
from tests.stand_in_kind.node import TOKEN
from tests.theirs import ROLE, THEIRS, cleaned, environment_in, labelled, wait

EXEC = "client.authentication.k8s.io/v1"
MACHINE = Kind("cluster.x-k8s.io/v1beta2", "Machine", "machines")
PRESET_CRDS = load_manifests(bundle.ROOT / "crds" / "presets.yaml")
BALANCED = SERVICE.manifest("shop", THEIRS, spec={"type": "LoadBalancer", "ports": [{"port": 80}]})


def exec_user(plugin):
    return {"exec": {"apiVersion": EXEC, "command": str(plugin), "interactiveMode": "Never"}}


def arguments(kubeconfig, *args):
    return "run", "--backend=existing", f"--kubeconfig={kubeconfig}", *args


def run(folder, kubeconfig, *args):
    return lastrites(folder, *arguments(kubeconfig, *args))


@contextmanager
def running(folder, kubeconfig, *args):
    with subprocess.Popen(
        [LASTRITES, *arguments(kubeconfig, *args)],
        cwd=folder,
        env=child_env(),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_scenarios_run_with_exec_credentials_and_those_that_could_do_harm_are_skipped(theirs, tmp_path):
    answer = json.dumps({"apiVersion": EXEC, "kind": "ExecCredential", "status": {"token": TOKEN}})
    plugin = executable(tmp_path / "sign-in", f"echo '{answer}'")
    kubeconfig = theirs.signing_in_with("exec", exec_user(plugin))
    chosen = "machine_goes_after or worker_node or annotating or port_changes or recreated or resumed_job"
    ran = run(tmp_path, kubeconfig, "-k", chosen)
    assert ran.verdicts == {
        "machine_goes_after_its_machineset_is_gone": "reproduced",
        "worker_node_goes_without_a_control_plane_machine": "skipped",
        "annotating_a_terminating_service_does_not_revive_it": "skipped",
        "port_changes_reach_the_service_status": "pass",
        "recreated_preset_is_not_reported_deleted[shared]": "reproduced",
        "recreated_preset_is_not_reported_deleted[standalone]": "skipped",
        "resumed_job_can_write_its_status": "pass",
    }
    assert ran.code == 0
    reasons = [row["message"] for row in ran.rows.values() if row["verdict"] == "skipped"]
    assert sum("Node theirs-control-plane" in each and "--disposable" in each for each in reasons) == 2
    assert sum("--seed-kubeconfig" in each for each in reasons) == 1
    assert not [file for file in tmp_path.glob("results/**/*.*") if TOKEN in file.read_text()]


def test_every_refusal_comes_before_any_write(theirs, tmp_path):
    """These credentials cannot write, so an attempt would end the run with another message."""
    machines = json.loads(json.dumps(PRESET_CRDS[0]))
    machines["metadata"] = {"name": "machines.cluster.x-k8s.io"}
    machines["spec"] |= {
        "group": MACHINE.group,
        "scope": "Namespaced",
        "names": {"kind": "Machine", "plural": "machines"},
    }
    machines["spec"]["versions"][0]["name"] = "v1beta2"
    rule = {
        "apiGroups": [MACHINE.group],
        "apiVersions": ["*"],
        "resources": ["machinesets"],
        "operations": ["*"],
    }
    hook = {
        "name": "sets.example.com",
        "clientConfig": {"service": {"name": "missing", **THEIRS}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "rules": [rule],
    }
    with theirs.having(
        BALANCED,
        *PRESET_CRDS,
        PRESET.manifest("production", spec={}),
        machines,
        MACHINE.manifest("worker", THEIRS, spec={}),
        WEBHOOK_CONFIGURATIONS[0].manifest("their-capi", webhooks=[hook]),
        WEBHOOK_CONFIGURATIONS[1].manifest("lastrites-cluster-api"),
        LEASE.manifest("cloud-controller-manager", {"namespace": "kube-system"}),
    ):
        ran = run(tmp_path, theirs.read_only_kubeconfig(), "--disposable")
    assert ran.code == 4
    for objection in (
        "cloud-provider: it would act on Service default/shop, which",
        "Lease kube-system/cloud-controller-manager",
        "cluster-api: it would act on Machine default/worker, which",
        "it would replace CustomResourceDefinition machines.cluster.x-k8s.io, "
        "ValidatingWebhookConfiguration lastrites-cluster-api",
        "would be sent to MutatingWebhookConfiguration their-capi",
        "presets: it would act on Preset production, which",
        "presets: it would replace CustomResourceDefinition presets.kubermatic.k8c.io",
    ):
        assert objection in ran.output


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--kubernetes=1.31", "runs 1.34.3"),
        ("--subject=presets=installed", "it is not installed: there is no CRD presets.kubermatic.k8c.io"),
        ("--seed-kubeconfig={kubeconfig}", "the same cluster"),
        ("--kubeconfig={stranger}", "are missing, wrong or not an administrator's"),
        ("--kubeconfig={expired}", "your session has expired"),
    ],
)
def test_cluster_that_is_not_what_was_asked_for(theirs, tmp_path, options, complaint):
    stranger = theirs.signing_in_with("stranger", {"token": "wrong"})
    plugin = executable(tmp_path / "sign-in", "echo 'your session has expired' >&2; exit 1")
    expired = theirs.signing_in_with("expired", exec_user(plugin))
    options = options.format(kubeconfig=theirs.kubeconfig, stranger=stranger, expired=expired)
    ran = run(tmp_path, theirs.read_only_kubeconfig(), "suites/presets", options)
    assert ran.code == 4
    assert complaint in ran.output


def test_installed_controllers_are_tested_beside_their_own_objects(theirs, tmp_path):
    with theirs.having(*PRESET_CRDS), ExitStack() as stopping:
        finalizers = {"finalizers": ["kubermatic.k8c.io/cleanup-seed-preset"]}
        (preset,) = stopping.enter_context(theirs.having(PRESET.manifest("production", finalizers, spec={})))
        signed_in = theirs.signing_in_with("controllers", {"token": TOKEN})  # the model takes only a token
        for role in (("synchronizer", signed_in, signed_in), ("seed", signed_in)):
            command = [sys.executable, "-m", "fakes.presets", *role]
            process = Process(role[0], command, cwd=bundle.ROOT, env=child_env(TMPDIR=str(tmp_path)))
            stopping.callback(process.kill)
            process.wait_until(lambda process=process: "is watching" in process.tail(), 120, "start")
        chosen = "only_linked or stale_mark"
        ran = run(tmp_path, theirs.kubeconfig, "suites/presets", "-k", chosen, "--subject=presets=installed")
        assert theirs.api.items(PRESET) == [preset]
    assert ran.verdicts == {
        "stale_mark_on_a_live_preset_is_cleared": "skipped",
        "only_linked_clusters_are_marked": "pass",
    }
    assert "was not started by lastrites" in ran.rows["stale_mark_on_a_live_preset_is_cleared"]["message"]
    assert {row["subject"]["origin"] for row in ran.rows.values()} == {"installed"}


@pytest.mark.long
def test_unreachable_webhook_is_an_error_that_says_what_to_do(theirs, tmp_path):
    elsewhere = f"--subject-flags=cluster-api=--webhook-port={free_port()}"
    ran = run(tmp_path, theirs.kubeconfig, "suites/cluster_api/test_machine_outlives_its_set.py", elsewhere)
    assert set(ran.verdicts.values()) == {"error"}
    for row in ran.rows.values():
        assert "cannot call the subject's webhook at 127.0.0.1" in row["message"]
        assert "--webhook-host" in row["message"]


def test_kind_cluster_that_lastrites_did_not_make_is_treated_with_the_same_care(theirs, tmp_path):
    options = ("--backend=kind", "--cluster-name=theirs", "-k", "annotating or orphan")
    ran = lastrites(tmp_path, "run", *options, **theirs.stand_in.env)
    assert ran.verdicts == {
        "annotating_a_terminating_service_does_not_revive_it": "skipped",
        "deleting_an_owner[orphan]": "pass",
    }
    assert theirs.stand_in.clusters == ["theirs"]


def check(folder, kubeconfig):
    shutil.copytree(SHIPPED, folder, dirs_exist_ok=True)
    existing = ["--backend=existing", f"--kubeconfig={kubeconfig}"]
    return lastrites(folder, "check", *USUAL, "--run", MANAGER, *existing, "-k", "deleted_cleanly")


@pytest.mark.sandboxed
def test_all_that_an_operators_manifests_install_is_removed(theirs, tmp_path):
    assert check(tmp_path, theirs.kubeconfig).verdicts == {"deleted_cleanly": "pass"}


def test_an_operators_manifests_replace_nothing(theirs, tmp_path):
    settings = CONFIG_MAP.manifest("lamp", {"namespace": "lamp-system"})
    with theirs.having(NAMESPACE.manifest("lamp-system"), settings, ROLE.manifest("lamp")):
        ran = check(tmp_path, theirs.read_only_kubeconfig())
    assert ran.code == 4
    assert "it would replace ConfigMap lamp-system/lamp, ClusterRole lamp" in ran.output


def test_ctrl_c_removes_everything(theirs, tmp_path):
    with running(tmp_path, theirs.kubeconfig, "suites/presets") as process:
        wait(lambda: items_if_served(theirs.api, PRESET))
        process.send_signal(signal.SIGINT)
        assert process.wait() == pytest.ExitCode.INTERRUPTED


def test_live_run_is_left_alone_and_the_next_run_clears_up_after_a_killed_one(theirs, tmp_path):
    def held_machine():
        return any(each["metadata"].get("finalizers") for each in items_if_served(theirs.api, MACHINE))

    with running(tmp_path, theirs.kubeconfig, "suites/cluster_api") as process:
        wait(held_machine)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(LastritesError, match="another run of lastrites is using this cluster"):
            remove_leftovers(theirs.kubeconfig)
    assert all(labelled(theirs.api, kind) for kind in (CRD, NAMESPACE))
    wait(lambda: not any(labelled(theirs.api, kind) for kind in WEBHOOK_CONFIGURATIONS))
    ran = run(tmp_path, theirs.kubeconfig, "suites/presets", "-k", "only_linked")
    assert ran.verdicts == {"only_linked_clusters_are_marked": "pass"}
    assert "removed what an earlier run left" in ran.output


def test_clean_removes_what_a_killed_run_left(theirs, tmp_path):
    with running(tmp_path, theirs.kubeconfig, "suites/presets") as process:
        wait(lambda: items_if_served(theirs.api, PRESET))
        process.send_signal(signal.SIGSTOP)
    cleaned = lastrites(tmp_path, "clean", "--kubeconfig", theirs.kubeconfig)
    assert (cleaned.code, "presets.kubermatic.k8c.io" in cleaned.output) == (0, True)
    assert lastrites(tmp_path, "clean", "--kubeconfig", theirs.kubeconfig).output == "Nothing to remove.\n"


def test_claim_from_another_machine_holds_until_it_expires(theirs):
    def renewed(seconds_ago):
        then = datetime.now(UTC) - timedelta(seconds=seconds_ago)
        return {"holderIdentity": "elsewhere-1", "renewTime": then.strftime("%Y-%m-%dT%H:%M:%S.%fZ")}

    label = {"labels": {OWNER_LABEL: "gone"}}
    theirs.api.create(LEASE.manifest("lastrites", THEIRS | label, spec=renewed(0)))
    with pytest.raises(LastritesError, match="its claim ends in"):
        remove_leftovers(theirs.kubeconfig)
    theirs.api.patch(LEASE, "lastrites", {"spec": renewed(61)}, "default")
    assert cleaned(theirs) == []


def test_crd_is_neither_replaced_nor_taken_from_under_someone(theirs, capsys):
    presets, clusters = PRESET_CRDS
    with theirs.having(clusters), environment_in(theirs) as environment:
        with pytest.raises(
            BadInput, match=r"refusing to replace CustomResourceDefinition clusters\.kubermatic"
        ):
            environment.plane().install_crds([clusters])
        environment.plane().install_crds([presets])
        adopted = theirs.api.create(PRESET.manifest("made-meanwhile", spec={}))
    assert theirs.current(adopted) == adopted
    assert "must stay, for the sake of Preset made-meanwhile" in capsys.readouterr().err
    theirs.api.delete(PRESET, "made-meanwhile")
    assert cleaned(theirs) == ["CustomResourceDefinition presets.kubermatic.k8c.io"]


def test_what_was_installed_in_any_namespace_is_removed_unless_someone_has_moved_in(theirs, capsys):
    home = {"namespace": "operator-system"}
    with environment_in(theirs) as environment:
        for each in (
            NAMESPACE.manifest(home["namespace"]),
            SERVICE_ACCOUNT.manifest("manager", home),
            CONFIG_MAP.manifest("settings", THEIRS),
        ):
            environment.plane().install(each)
        spec = {"serviceAccountName": "manager", "containers": [{"name": "it", "image": "never.invalid/it"}]}
        pod = theirs.api.create(POD.manifest("real", home, spec=spec | {"nodeSelector": {"no": "node"}}))
    assert "Namespace operator-system must stay, for the sake of Pod" in capsys.readouterr().err
    assert not theirs.api.get(CONFIG_MAP, "settings", "default")
    remove_by_force(theirs.api, POD, pod)
    assert cleaned(theirs) == [
        "ServiceAccount operator-system/manager",
        "Namespace operator-system",
    ]


def test_object_that_appears_during_the_run_is_safe(theirs):
    subject = Subject(
        "balancer",
        lambda choice: Build([Program("balancer", ["true"])]),
        Choice("release"),
        acts_on={SERVICE: lambda found: found["spec"]["type"] == "LoadBalancer"},
    )
    with environment_in(theirs, subject) as environment, theirs.having(BALANCED) as (service,):
        as_subject = Api(
            load_kubeconfig(environment.plane().proxy.kubeconfig("balancer"), scratch=theirs.folder)
        )
        with pytest.raises(Refused, match="403"):
            as_subject.patch(SERVICE, "shop", {"metadata": {"finalizers": ["example.com/mine"]}}, "default")
        with pytest.raises(BadInput, match="it would act on Service default/shop"):
            environment.receive(subject)
        assert theirs.current(service) == service


def test_what_the_subject_made_is_removed_and_what_it_changed_is_named(theirs, capsys):
    subject = Subject("maker", lambda choice: Build([Program("maker", ["true"])]), Choice("release"))
    with (
        theirs.having(ROLE.manifest("shared")),
        environment_in(theirs, subject, disposable=True) as environment,
        ScenarioRun(environment, subject) as run,
    ):
        api = Api(
            load_kubeconfig(run.clusters.recorder().plane.proxy.kubeconfig("maker"), scratch=theirs.folder)
        )
        api.create(NAMESPACE.manifest("tenant"))
        api.update(ROLE.manifest("made-by-put"))
        api.create(LEASE.manifest("leader", THEIRS))
        api.patch(ROLE, "shared", {"metadata": {"annotations": {"seen": "yes"}}})
    assert "changed by this run, and left as not ours: ClusterRole shared\n" in capsys.readouterr().err


def test_no_balancers_where_a_cloud_may_be_listening(theirs):
    hosted = NODE.manifest("hosted", spec={"providerID": "gce://project/zone/hosted"})
    with (
        environment_in(theirs) as environment,
        theirs.having(hosted),
        pytest.raises(NotApplicable, match="Node hosted"),
    ):
        environment.plane().admit_balancers()


def test_fake_node_has_heartbeats_and_runs_no_pod(theirs, monkeypatch):
    monkeypatch.setattr(nodes, "HEARTBEAT_SECONDS", 0.1)
    with environment_in(theirs, disposable=True) as environment:
        with ScenarioRun(environment, KUBERNETES) as run:
            node, beats = nodes.Nodes(Cluster(run)).add_one(), set()

            def beating():
                beats.add(dig(theirs.api.get(LEASE, node.name, "kube-node-lease"), "spec", "renewTime"))
                return len(beats - {None}) > 1

            def attracted():
                pods = theirs.api.items(POD, "kube-system")
                return [
                    pod for pod in pods if node.name in json.dumps(pod) and dig(pod, "status", "conditions")
                ]

            wait(beating)
            wait(attracted)
            (pod,) = attracted()
            assert (pod["metadata"]["labels"]["app"], pod["spec"].get("nodeName")) == ("everywhere", None)
        assert labelled(theirs.api, LEASE) == theirs.api.items(LEASE, "default")
