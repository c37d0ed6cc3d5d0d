"""A mark that outlives its cause: a Job that has been resumed still says that it is suspended."""

from datetime import UTC, datetime

from lastrites import Cluster, Condition, Object, Steps, eventually, known_bug, let_time_pass
from lastrites.environment.control_plane import Capability
from suites.core.manifests import JOB
from suites.core.pods import idle_pod_spec

REFUSAL = "startTime cannot be removed"


@known_bug(
    "https://github.com/kubernetes/kubernetes/issues/134521",
    affects=[">=1.32.0,<=1.34.1"],  # later patches of 1.32 and 1.33 have a backport, and so give `fixed`
    seen=["1.32.3", "1.33.4"],
    passed=["1.29.4", "1.30.3", "1.31.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    symptom="A Job that was suspended and resumed still says Suspended, and its status stops changing.",
    workaround="Create the Job again, or upgrade to a patch release that has the fix.",
)
def test_resumed_job_can_write_its_status(cluster: Cluster, step: Steps) -> None:
    """A Job that is resumed must stop saying that it is suspended."""
    with step("a Job starts, and is suspended"):
        job = cluster.create(JOB.manifest("work", spec={"template": {"spec": idle_pod_spec(cluster)}}))
        eventually(job.has("status", "startTime"))
        job.patch({"spec": {"suspend": True}})
        eventually(job.has_condition("Suspended"))

    with step("it is resumed in a later second"):
        let_time_pass(1, "a start time is kept in whole seconds")
        job.patch({"spec": {"suspend": False}})

    with step("it no longer says that it is suspended"):
        eventually(
            job.has_condition("Suspended", "False"),
            symptom=job.has_condition("Suspended") & new_start_time_refused(cluster, job),
        )


def new_start_time_refused(cluster: Cluster, job: Object) -> Condition:
    if not cluster.plane.can(Capability.SEE_EVERY_WRITE):
        # This Job controller does not pass our proxy, so ask the API server what it would answer.
        job.try_patch({"status": {"startTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}}, "status")
    return job.write_refused(REFUSAL)
