"""The values that a container gets from its Pod and from the cluster: its environment and its files."""

import base64
import math
import re
import uuid
from collections.abc import Iterator, Mapping
from importlib import import_module

from lastrites.deploy.pod.spec import Pod, Reference
from lastrites.errors import BadInput
from lastrites.kube.api import Api
from lastrites.kube.kinds import POD, SECRET, Json, dig

_LOOPBACK = "127.0.0.1"


class Values:
    def __init__(self, pod: Pod, api: Api) -> None:
        self._pod, self._api = pod, api
        self._fields = {
            "metadata.name": pod.name,
            "metadata.namespace": pod.namespace,
            "spec.nodeName": "lastrites",
            "spec.serviceAccountName": pod.account,
            **dict.fromkeys(("status.podIP", "status.podIPs", "status.hostIP", "status.hostIPs"), _LOOPBACK),
        }

    def environment(self, container: Json) -> dict[str, str]:
        env: dict[str, str] = {}
        for source in container.get("envFrom") or []:
            env |= {source.get("prefix", "") + name: value.decode() for name, value in self.files(source)}
        for each in container.get("env") or []:
            value = (
                self._value(each["valueFrom"], container)
                if each.get("valueFrom")
                else expanded(each.get("value") or "", env)
            )
            env |= {} if value is None else {each["name"]: value}
        return env

    def files(self, source: Json) -> Iterator[tuple[str, bytes]]:
        """What one source of a volume holds, by path."""
        for item in dig(source, "downwardAPI", "items") or []:
            yield item["path"], (self._value(item, self._pod.container) or "").encode()
        if reference := Reference.within(source):
            data = self._data(reference)
            paths = {each["key"]: each["path"] for each in reference.fields.get("items") or []}
            yield from ((paths.get(key, key), data[key]) for key in data if key in paths or not paths)

    def _value(self, source: Json, container: Json) -> str | None:
        if path := dig(source, "fieldRef", "fieldPath"):
            return self._field(path)
        if resource := source.get("resourceFieldRef"):
            return self._resource(resource, container)
        if not (reference := Reference.within(source)):
            return None
        key, data = reference.fields["key"], self._data(reference)
        if key not in data and not reference.optional:
            raise BadInput(
                f"{self._pod.title} needs the key {key} of the {reference.kind.name} {reference.name}, "
                "which lacks it. Add it in the manifests"
            )
        return data[key].decode() if key in data else None

    def _field(self, path: str) -> str:
        if found := re.fullmatch(r"metadata\.(labels|annotations)(?:\['(.+)'\])?", path):
            values = self._pod.metadata.get(found[1]) or {}
            whole = "\n".join(f'{name}="{value}"' for name, value in values.items())
            return str(values.get(found[2], "")) if found[2] else whole
        if path == "metadata.uid":
            own = self._api.get(POD, self._pod.name, self._pod.namespace)
            return str(dig(own, "metadata", "uid") or uuid.uuid4())
        return self._fields.get(path, "")

    def _resource(self, source: Json, container: Json) -> str | None:
        """Without a limit there is no value, and a runtime then goes by this machine's."""
        parse_quantity = import_module("kubernetes.utils").parse_quantity  # slow to import

        named = (each for each in self._pod.every_container if each["name"] == source.get("containerName"))
        amount = dig(next(named, container), "resources", *source["resource"].split(".", 1))
        divisor = parse_quantity(source.get("divisor") or 1) or 1
        return None if amount is None else str(math.ceil(parse_quantity(amount) / divisor))

    def _data(self, reference: Reference) -> dict[str, bytes]:
        found = self._api.get(reference.kind, reference.name, self._pod.namespace) or {}
        encoded, plain = ("data", "") if reference.kind == SECRET else ("binaryData", "data")
        data = {key: base64.b64decode(value or "") for key, value in (found.get(encoded) or {}).items()}
        return data | {key: value.encode() for key, value in (found.get(plain) or {}).items()}


def expanded(text: str, env: Mapping[str, str]) -> str:
    """With `$(NAME)` replaced as the kubelet does it."""
    return re.sub(
        r"\$\$|\$\(([^)]+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", str(text)
    )
