"""What takes an operator's manifests to judge: its metrics, its scope, an uninstallation and an upgrade."""

import shlex
from pathlib import Path

import pytest
import yaml

from tests.own import SPECIMEN, Project, said

INSTALL = str(Path(__file__).parent / "own" / "install.yaml")
AFTER, BEFORE = "uninstalled_after_its_objects", "uninstalled_before_its_objects"
UPGRADE = "deleted_after_an_upgrade"
UNANSWERED = "once its calls are answered"

# The subject, the check, its verdict, and what it must say. `Correct` knows nothing of the old finalizer.
CASES = [
    ("FailsAndOnlyCounts", "deleted_cleanly", "error", "controller_runtime_reconcile_errors_total"),
    ("PollsInItsCleanUp", "deleted_cleanly", "pass", "had to wait for one reconcile"),
    ("HangsAndReportsNothing", "deleted_cleanly", "error", "One reconcile has been waiting for"),
    ("ProtectsItsSecret", "deleted_cleanly", "pass", ""),
    ("ProtectsItsSecret", "deleted_as_the_last_user", "pass", ""),
    ("ProtectsItsSecret", "deleted_with_its_namespace", "skipped", "watches only queues"),
    ("RemovesItsShippedEntry", "deleted_cleanly", "pass", ""),
    ("KeepsItsShippedEntry", "deleted_cleanly", "fail", "in ConfigMap queues/settings, at data"),
    ("RegistersAWebhook", AFTER, "fail", "ValidatingWebhookConfiguration queue-guard stays"),
    ("TiesItsWebhookToItsRole", AFTER, "pass", ""),
    ("TiesItsWebhookToWhatStays", AFTER, "fail", "ValidatingWebhookConfiguration queue-guard stays"),
    ("TiesItsWebhookToItsCrd", AFTER, "pass", ""),
    ("Correct", BEFORE, "pass", "leaves each Queue to hang on the finalizer batch.example.com/specimen"),
    ("KnowsOnlyItsOwnInstallation", BEFORE, "fail", "is terminating"),
    ("Correct", UPGRADE, "fail", "is terminating, with finalizers batch.example.com/old"),
    ("RemovesTheOldFinalizer", UPGRADE, "pass", ""),
    ("PinsItsSettings", "deleted_cleanly", "pass", ""),  # in which it adds the finalizer, once and for all
    ("PinsItsSettings", AFTER, "fail", "ConfigMap queues/settings keeps the finalizer"),
    ("PinsItsSettings", BEFORE, "pass", ""),
    ("OwnsAndWatches", AFTER, "pass", ""),
]

pytestmark = pytest.mark.sandboxed


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    (project.folder / "old.toml").write_text(f"flags = 'HasTheOldFinalizer'\nrun = {shlex.join(SPECIMEN)!r}")
    usual = {"manifests": INSTALL, "upgrade_from": "old.toml"}
    for name in dict.fromkeys(each[0] for each in CASES):
        env = {"KUBECONFIG": "{kubeconfig}", "ONLY": "queues" * (name == "ProtectsItsSecret")}
        checks = [each[1] for each in CASES if each[0] == name]
        project.declare(name, checks, command=SPECIMEN, env=env, full_cluster=False, **usual)
    return project.rows()


@pytest.mark.parametrize(("specimen", "check", "verdict", "words"), CASES)
def test_verdict(rows, specimen, check, verdict, words):
    row = rows[specimen, check]
    assert (row["verdict"], words in said(row)) == (verdict, True), said(row)


@pytest.mark.long
@pytest.mark.parametrize(
    ("specimen", "check", "verdict", "words"),
    [
        ("PollsAgainAfterAConflict", "deleted_cleanly", "pass", "had to wait for one reconcile"),
        ("HangsAfterEachReconcile", "leaves_no_dependents", "fail", "again"),
        ("MakesThemAgainOnATimer", "leaves_no_dependents", "fail", "again"),
        ("OwnsOnATimer", "leaves_no_dependents", "pass", ""),
        ("RollsOnlyOnceItsPodsAnswer", "recreated_under_the_same_name", "error", UNANSWERED),
        ("RestartsWhatItAdopts", "recreated_under_the_same_name", "error", UNANSWERED),
        ("DrainsItsPods", "deleted_cleanly", "error", "--outside '*.svc=PORT'"),
        ("DeregistersOutside", "deleted_cleanly", "error", "--outside registry.example=PORT"),
        ("AsksARegistryBeforeItLetsGo", "deleted_cleanly", "error", UNANSWERED),
        ("DrainsPodsThatItHasDeleted", "deleted_cleanly", "fail", "is terminating"),
        ("WatchesItsPodsAndNeverLetsGo", "deleted_cleanly", "fail", "is terminating"),
    ],
)
def test_verdict_on_an_operator_that_waits(tmp_path, specimen, check, verdict, words):
    project, more = Project(tmp_path), {"env": {"KUBECONFIG": "{kubeconfig}"}, "full_cluster": False}
    more |= {"reconciled": "status.phase=Pending"} if specimen == "RollsOnlyOnceItsPodsAnswer" else {}
    more |= {"timeout_seconds": 8} if "Timer" in specimen else {}
    project.declare(specimen, [check], command=SPECIMEN, manifests=INSTALL, **more)
    [row] = project.rows().values()
    assert (row["verdict"], words in said(row)) == (verdict, True), said(row)


def test_an_operator_may_make_its_own_crd_which_the_garbage_collector_then_follows(tmp_path):
    project, checks = Project(tmp_path), ["deleted_cleanly", "leaves_no_dependents"]
    more = {"manifests": INSTALL, "crds": None, "env": {"KUBECONFIG": "{kubeconfig}"}, "full_cluster": False}
    project.declare("MakesItsOwnCrd", checks, command=SPECIMEN, **more)
    first, second = project.rows().values()
    assert (first["verdict"], second["verdict"], said(second)) == ("pass", "pass", "")
    assert "started again, as MakesItsOwnCrd crashed (exit code 1)" in said(first)


@pytest.mark.parametrize(
    ("maker", "verdict", "words"),
    [
        ("MakesAKeyForAnotherPod", "pass", "started again, as reader crashed (exit code 1)"),
        ("Correct", "error", "there is no key"),
    ],
)
def test_a_pod_that_exits_is_started_again_once_another_has_made_what_it_lacks(
    tmp_path, maker, verdict, words
):
    *_, reader = yaml.safe_load_all(Path(INSTALL).read_text())
    reader["metadata"]["name"], pod = "reader", reader["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "keys", "secret": {"secretName": "key", "optional": True}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "keys", "mountPath": "/keys"}]
    pod["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": 8080}}
    (tmp_path / "reader.yaml").write_text(yaml.safe_dump(reader))

    project = Project(tmp_path)
    command = {"queues": [*SPECIMEN, maker], "reader": [*SPECIMEN, "ExitsWithoutItsKey"]}
    more = {"flags": None, "env": {"KUBECONFIG": "{kubeconfig}"}, "full_cluster": False}
    project.declare("two", ["deleted_cleanly"], command=command, manifests=[INSTALL, "reader.yaml"], **more)
    [row] = project.rows().values()
    assert (row["verdict"], words in said(row)) == (verdict, True), said(row)


def with_a_webhook(folder, resource, operation="DELETE"):
    """Manifests in which the Deployment `queues` must agree to that, and to the same for a namespace."""
    *others, deployment = yaml.safe_load_all(Path(INSTALL).read_text())
    pod = deployment["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "certs", "secret": {"secretName": "serving"}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "certs", "mountPath": "/certs"}]
    webhook = Path(INSTALL).with_name("webhook.yaml").read_text().replace("priorityclasses", resource)
    webhook = webhook.replace("DELETE", operation)
    (folder / "install.yaml").write_text(f"{yaml.safe_dump_all([*others, deployment])}---\n{webhook}")
    return ["install.yaml"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("command", "verdict", "words"),
    [
        ({"queues": "OnlyGuardsDeletions", "worker": "CleansUpOnTheEvent"}, "fail", "left behind: ConfigMap"),
        ({"queues": "GuardsDeletions", "worker": "OnlyGuardsDeletions"}, "skipped", "webhook is down"),
    ],
)
def test_a_webhook_in_a_pod_of_its_own_stays_up_while_the_controller_is_down(
    tmp_path, command, verdict, words
):
    manifests = [*with_a_webhook(tmp_path, "queues"), "worker.yaml"]
    [worker] = (
        it for it in yaml.safe_load_all((tmp_path / manifests[0]).read_text()) if it["kind"] == "Deployment"
    )
    worker["metadata"]["name"], worker["spec"]["selector"]["matchLabels"] = "worker", {"app": "worker"}
    worker["spec"]["template"]["metadata"]["labels"] = {"app": "worker"}
    (tmp_path / "worker.yaml").write_text(yaml.safe_dump(worker))

    project, command = Project(tmp_path), {name: [*SPECIMEN, each] for name, each in command.items()}
    more = {"flags": None, "env": {"KUBECONFIG": "{kubeconfig}"}, "full_cluster": False}
    project.declare(
        "two", ["deleted_while_the_controller_is_down"], command=command, manifests=manifests, **more
    )
    [row] = project.rows().values()
    assert (row["verdict"], words in said(row)) == (verdict, True), said(row)


def test_a_webhook_may_refuse_the_sample_until_the_operator_has_set_itself_up(tmp_path):
    project, more = Project(tmp_path), {"env": {"KUBECONFIG": "{kubeconfig}"}, "full_cluster": False}
    manifests = with_a_webhook(tmp_path, "queues", "CREATE")
    project.declare(
        "AdmitsNothingAtFirst", ["deleted_cleanly"], command=SPECIMEN, manifests=manifests, **more
    )
    [row] = project.rows().values()
    assert row["verdict"] == "pass", said(row)


def test_a_webhook_that_guards_deletions_is_no_error(tmp_path):
    project, checks = Project(tmp_path), ["deleted_cleanly", "deleted_with_its_namespace"]
    manifests = with_a_webhook(tmp_path, "priorityclasses")
    more = {"env": {"KUBECONFIG": "{kubeconfig}"}, "full_cluster": False}
    project.declare("GuardsDeletions", checks, command=SPECIMEN, manifests=manifests, **more)
    cleanly, with_namespace = project.rows().values()
    assert "PriorityClass retired (shared by all samples)" in cleanly["sample"]["dependents"], said(cleanly)
    assert (cleanly["verdict"], with_namespace["verdict"]) == ("pass", "skipped")
    assert "it has Queues" in said(with_namespace)


def test_crds_may_have_versions_that_are_not_served_and_a_conversion_that_is_never_called(tmp_path):
    queues = yaml.safe_load(Path(INSTALL).with_name("crd.yaml").read_text())
    [v1] = queues["spec"]["versions"]

    def crd(kind, *versions):
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        spec = queues["spec"] | {"names": names, "versions": list(versions)}
        return queues | {"metadata": {"name": f"{names['plural']}.batch.example.com"}, "spec": spec}

    retired = crd("Lane", v1 | {"served": False})
    stored_unserved = crd("Slot", v1 | {"served": False}, v1 | {"name": "v2", "storage": False})
    client = {"service": {"name": "webhook-service", "namespace": "system"}}
    webhook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}
    queues["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    to_be_corrected = crd("Shift", v1, v1 | {"name": "v2", "storage": False})
    to_be_corrected["spec"]["conversion"] = queues["spec"]["conversion"]
    written = yaml.safe_dump_all([queues, retired, stored_unserved, to_be_corrected])
    (crds := tmp_path / "crds.yaml").write_text(written)

    project = Project(tmp_path)
    more = {"crds": None, "env": {"KUBECONFIG": "{kubeconfig}"}, "full_cluster": False}
    project.declare("Correct", ["deleted_cleanly"], command=SPECIMEN, manifests=[INSTALL, str(crds)], **more)
    [row] = project.rows().values()
    assert (row["verdict"], said(row)) == ("pass", "")
