"""timeline.json, read back: without its noise, and with the writer of each revision found."""

import json
from collections import defaultdict
from pathlib import Path

from lastrites.history.entries import Key
from lastrites.kube.kinds import Json
from lastrites.names import IN_EVERY_NAMESPACE
from lastrites.results.evidence import TIMELINE_FILE
from lastrites.results.timeline.upgrade import upgrade


class Record:
    def __init__(self, evidence: Path) -> None:
        content = json.loads((evidence / TIMELINE_FILE).read_bytes())
        self.witnesses: set[int] = set(content["witnesses"])
        everything: list[Json] = content["entries"]
        if not all("canary" in each for each in everything):
            upgrade(everything)
        revisions = [each for each in everything if each["type"] == "revision"]
        self._canaries = {Key.from_json(each["key"]) for each in revisions if each["canary"]}
        self._writes: dict[Key, list[Json]] = defaultdict(list)
        for entry in everything:
            if entry["type"] == "write" and 0 < entry["code"] < 400:
                self._writes[_target(entry)].append(entry)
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
            case {"type": "revision", "key": {"group": "", "kind": "Event", "place": where}, "object": event}:
                about = event.get("involvedObject", {})
                group, kind = about.get("apiVersion", "").rpartition("/")[0], about.get("kind", "Event")
                return Key(where, group, kind, about.get("namespace", ""), about.get("name", ""))
            case {"type": "revision", "key": key} | {"type": "call", "about": key}:
                return Key.from_json(key)
            case {"type": "write"}:
                return _target(entry)
        return None

    def _cause(self, revision: Json) -> Json | None:
        writes = self._writes[Key.from_json(revision["key"])]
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
        if entry["canary"] or (
            entry["type"] == "write" and entry["resource"] == "events" and not entry["fault"]
        ):
            return True
        key = self.about(entry)
        return key is not None and (key in self._canaries or (key.kind, key.name) in IN_EVERY_NAMESPACE)


def _target(write: Json) -> Key:
    group, kind = write["api_version"].rpartition("/")[0], write["kind"] or write["resource"]
    return Key(write["place"], group, kind, write["namespace"], write["name"])
