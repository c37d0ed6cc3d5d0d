"""All that can be fetched and checked for a subject's Pods before there is a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lastrites.deploy.pod.images import Images, swapped
from lastrites.deploy.pod.spec import TASK_KINDS, Pod, lacks
from lastrites.errors import BadInput
from lastrites.host.sandbox import bubblewrap
from lastrites.kube.kinds import CONFIG_MAP, SECRET, Json, dig, name_and_namespace
from lastrites.subject import Program


def prepare(programs: Sequence[Program], manifests: Sequence[Json], hooks: Sequence[Json] = ()) -> None:
    if not (pods := [(each, Pod(each.deployment)) for each in programs if each.deployment]):
        return
    first = pods[0][0]
    _check_sandbox(first)
    known = sorted(set(_images_in([*manifests, *hooks])))
    for old, new in first.sandbox.images.items():
        if not any(swapped(each, {old: new}) for each in known):
            raise BadInput(f"--image names {old}, which no container has. They have: {', '.join(known)}")
    for program, pod in pods:
        if not (program.command or program.sandbox.enabled):
            raise BadInput(f"with --no-sandbox no image can run. Give a command for {pod.title} with --run")
        images = Images.of(program, pod)
        # Otherwise one may make what another needs.
        if len(pods) == 1 and not hooks:
            _check_references(pod.without(images.left_out), manifests)
    for each in hooks if first.sandbox.enabled else ():
        if each["kind"] in TASK_KINDS and "-install" in str(
            dig(each, "metadata", "annotations", "helm.sh/hook")
        ):
            Images.of(for_workload(each, first), Pod(each))


def for_workload(workload: Json, beside: Program) -> Program:
    """Another Pod of the same subject, such as a hook's, which runs from its images."""
    sandbox = replace(beside.sandbox, variables=(), paths=())
    return Program(workload["metadata"]["name"], (), {}, beside.folder, deployment=workload, sandbox=sandbox)


def _check_sandbox(program: Program) -> None:
    if program.sandbox.enabled and (obstacle := bubblewrap.obstacle()):
        raise BadInput(
            f"there is no sandbox for {program.name} on this machine ({obstacle}). To get one, "
            f"{bubblewrap.remedy()}. Or give --no-sandbox, and it runs with your files and your network"
        )


def _images_in(part: Any) -> Iterator[str]:
    if isinstance(part, dict):
        yield from [part["image"]] if isinstance(part.get("image"), str) else []
        part = list(part.values())
    for each in part if isinstance(part, list) else ():
        yield from _images_in(each)


def _check_references(pod: Pod, manifests: Sequence[Json]) -> None:
    near = [each for each in manifests if name_and_namespace(each)[1] == pod.namespace]
    made = {(each["kind"], each["metadata"].get("name")) for each in near}
    made |= {(SECRET.name, dig(each, "spec", "secretName")) for each in near if each["kind"] == "Certificate"}
    made.add((CONFIG_MAP.name, "kube-root-ca.crt"))
    for reference in pod.references:
        if not reference.optional and (reference.kind.name, reference.name) not in made:
            raise BadInput(lacks(pod, reference))
