"""timeline.json, read back: without its noise, and with the writer of each revision found."""

import json
from collections import defaultdict
from pathlib import Path

from lastrites.history.entries import CANARY_PREFIX, Key
from lastrites.kube.kinds import Json
from lastrites.results.evidence import TIMELINE_FILE

_IN_EVERY_NAMESPACE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}


class Record:
    def __init__(self, evidence: Path) -> None:
        content = json.loads((evidence / TIMELINE_FILE).read_bytes())
        self.witnesses: set[int] = set(content["witnesses"])
        everything: list[Json] = content["entries"]
        self._kinds: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._noise: set[Key] = set()
        revisions = [each for each in everything if each["type"] == "revision"]
        for revision in revisions:
            key = Key(**revision["key"])
            self._kinds[key.place, key.name].add(key.kind)
            owners = revision["object"]["metadata"].get("ownerReferences") or []
            if any(owner["name"].startswith(CANARY_PREFIX) for owner in owners):
                self._noise.add(key)
        self._writes: dict[Key, list[Json]] = defaultdict(list)
        for entry in everything:
            if entry["type"] == "write" and 0 < entry["code"] < 400:
                self._writes[self._target(entry)].append(entry)
        self.writer: dict[int, str] = {}  # by the index of a revision
        told = set()
        for revision in revisions:
            if write := self._cause(revision):
                self.writer[revision["index"]] = write["actor"]
                if not write["fault"] and write["index"] not in self.witnesses:
                    told.add(write["index"])
        self.entries = [
            each
            for each in everything
            if each["index"] in self.witnesses or not (each["index"] in told or self._is_noise(each))
        ]

    def about(self, entry: Json) -> Key | None:
        """The object in whose lane an entry belongs."""
        match entry:
            case {"type": "revision", "key": {"kind": "Event", "place": place}, "object": event}:
                involved = event.get("involvedObject", {})
                return Key(place, involved.get("kind", "Event"), involved.get("name", ""))
            case {"type": "revision", "key": key} | {"type": "call", "about": key}:
                return Key(**key)
            case {"type": "write"}:
                return self._target(entry)
        return None

    def _target(self, write: Json) -> Key:
        """A write names a resource, such as `networkpolicies`, where a revision names a kind."""
        resource = write["resource"]
        for kind in self._kinds[write["place"], write["name"]]:
            stem = kind.lower()
            if resource in (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies"):
                return Key(write["place"], kind, write["name"])
        return Key(write["place"], resource, write["name"])

    def _cause(self, revision: Json) -> Json | None:
        writes = self._writes[Key(**revision["key"])]
        version = revision["object"]["metadata"].get("resourceVersion")
        if exact := [each for each in writes if each["resource_version"] == version]:
            return exact[0]  # a later one changed nothing
        if not revision["deleted"]:
            return None
        # The write that ends an object is answered with no version, or with the one before.
        first = {each["resource_version"]: each for each in reversed(writes)}
        unspent = [each for each in writes if each["verb"] == "delete" and not each["resource_version"]]
        unspent += [each for each in writes if first[each["resource_version"]] is not each]
        return min(unspent, key=lambda each: abs(each["index"] - revision["index"]), default=None)

    def _is_noise(self, entry: Json) -> bool:
        if entry["type"] == "log":
            return CANARY_PREFIX in entry["text"]
        if entry["type"] == "write" and entry["resource"] == "events" and not entry["fault"]:
            return True
        key = self.about(entry)
        return key is not None and (
            key in self._noise or key.name.startswith(CANARY_PREFIX) or key[1:] in _IN_EVERY_NAMESPACE
        )
