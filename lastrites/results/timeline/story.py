"""A scenario's record, retold as steps and the beats within them."""

import re
from collections import Counter
from dataclasses import dataclass, field

from lastrites.facts.refusals import ROUTINE
from lastrites.history.entries import Key
from lastrites.kube.kinds import Json
from lastrites.names import SCENARIO
from lastrites.results.summary import shortened
from lastrites.results.timeline.record import Record
from lastrites.results.timeline.revisions import field_changes, finalizers, is_terminating, life_changes

_MOST_LANES_OF_A_KIND = 4
_MOST_MINOR_BEATS = 150
_MOST_ERROR_LINES = 3
_KLOG_HEADER = re.compile(r"^[IWEF]\d{4} [\d:.]+ +\d+ [^\]]*\] ")
_ERROR_LINE = re.compile(r'^[EF]\d{4} |\bERROR\b|"level": ?"error"')
_FAULTS = {
    "fail": "the harness refused it",
    "lose-reply": "the harness lost the reply",
    "crash": "the harness killed the writer",
    "hold": "the harness held it",
}


@dataclass(eq=False)
class Beat:
    """One thing that happened. A minor one has no number, and is shown only on request."""

    entry: Json
    lane: str
    actor: str
    text: str
    tone: str = "plain"  # or `trouble`, `witness`, `minor`
    about: Key | None = None
    alike: list[Json] = field(default_factory=list)  # the entries of a crowd that it stands for too
    number: int = 0

    @property
    def finding(self) -> str:
        """What a witness shows. A revision shows the state that it left, more than what it changed."""
        if (
            self.entry["type"] != "revision"
            or Key.from_json(self.entry["key"]).is_event
            or self.entry["deleted"]
        ):
            return f"{self.actor}: {self.text}" if self.actor else self.text
        found = self.entry["object"]
        state = "is terminating" if is_terminating(found) else "exists"
        held = f", with finalizers {', '.join(finalizers(found))}" if finalizers(found) else ""
        by = f", by {self.actor}" if self.actor else ""
        return f"It {state}{held}. Last change{by}: {self.text}"


@dataclass
class Chapter:
    title: str
    number: int = 0  # 0 for what comes before the first step
    beats: list[Beat] = field(default_factory=list)


class Story:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._latest: dict[Key, Json | None] = {}
        self._logged: set[str] = set()
        self._errors_shown = 0
        self.crowds = _crowds(record)
        self.chapters = [Chapter("set-up")]
        for entry in record.entries:
            if entry["type"] == "step":
                self.chapters.append(Chapter(entry["title"], len(self.chapters)))
            elif beat := self._beat(entry):
                self._add(beat)
        minor = [beat for beat in self.beats if beat.tone == "minor"]
        left_out = set(minor[:-_MOST_MINOR_BEATS])
        self.left_out = len(left_out)
        for chapter in self.chapters:
            chapter.beats = [beat for beat in chapter.beats if beat not in left_out]
        for number, beat in enumerate((beat for beat in self.beats if beat.tone != "minor"), 1):
            beat.number = number

    @property
    def beats(self) -> list[Beat]:
        return [beat for chapter in self.chapters for beat in chapter.beats]

    def _add(self, beat: Beat) -> None:
        beats = self.chapters[-1].beats
        if beat.about in self.crowds:
            for other in beats:
                if (other.lane, other.actor, _gist(other)) == (beat.lane, beat.actor, _gist(beat)):
                    other.alike.append(beat.entry)
                    return
        beats.append(beat)

    def _beat(self, entry: Json) -> Beat | None:
        about = self._record.about(entry)
        lane = (self.crowds.get(about) or str(about).strip()) if about else SCENARIO
        beat = Beat(entry, lane, entry.get("actor", ""), "", about=about)
        tell = {"revision": self._revision, "write": self._write, "call": self._call, "log": self._log}
        tell.get(entry["type"], self._note)(beat, entry)
        if entry["index"] in self._record.witnesses:
            beat.tone = "witness"
        return beat if beat.text else None

    def _revision(self, beat: Beat, entry: Json) -> None:
        assert beat.about
        beat.actor, found = self._record.writer.get(entry["index"], ""), entry["object"]
        if Key.from_json(entry["key"]).is_event:
            again = " again" if (found.get("count") or 0) > 1 else ""
            beat.text = (
                "" if entry["deleted"] else f"event {found.get('reason')}{again}: {found.get('message')}"
            )
            beat.tone = "trouble" if found.get("type") == "Warning" else "plain" if again else "minor"
            return
        if "resourceVersion" not in found["metadata"]:
            beat.actor = beat.about.cluster  # a fake's own object, which only that fake changes
        before, after = self._latest.get(beat.about), None if entry["deleted"] else found
        self._latest[beat.about] = after
        life, fields = life_changes(before, after), field_changes(before, after) if before and after else ""
        beat.text = "; ".join(life) or fields or "written again"
        # Controllers label and annotate all that they adopt, so that is news only after the first step.
        marked = fields.startswith(("annotations.", "labels.")) and self.chapters[-1].number > 1
        if not life and not marked and beat.actor != SCENARIO:
            beat.tone = "minor"

    def _write(self, beat: Beat, entry: Json) -> None:
        what = entry["verb"] + (f" of {entry['subresource']}" if entry["subresource"] else "")
        refused, fault = entry["code"] >= 400, entry["fault"]
        beat.text = f"{what} {'refused' if refused else 'answered'} ({entry['code']})"
        beat.text += f", injected fault: {_FAULTS.get(fault, fault)}" if fault else ""
        beat.text += f": {entry['message']}" if entry["message"] and fault != "fail" else ""
        beat.tone = "trouble" if fault or (refused and entry["code"] not in ROUTINE) else "minor"

    def _call(self, beat: Beat, entry: Json) -> None:
        if entry["phase"] != "arrived" or entry["index"] in self._record.witnesses:
            beat.actor = entry["place"]
            beat.text = f"{entry['method']} {entry['phase']}" + (
                f": {entry['detail']}" if entry["detail"] else ""
            )
            beat.tone = "trouble" if entry["phase"] == "failed" else "plain"

    def _log(self, beat: Beat, entry: Json) -> None:
        """The lines that show the wrong state, and errors. The rest are in the evidence."""
        witness = entry["index"] in self._record.witnesses
        if not witness and not _ERROR_LINE.search(entry["text"]):
            return
        text = shortened(_KLOG_HEADER.sub("", entry["text"]))
        if witness or text not in self._logged:
            self._logged.add(text)
            beat.lane, beat.text, beat.tone = f"log of {entry['actor']}", text, "minor"
            follows = any(index <= entry["index"] for index in self._record.witnesses)
            if follows and self._errors_shown < _MOST_ERROR_LINES:
                self._errors_shown += 1
                beat.tone = "trouble"

    def _note(self, beat: Beat, entry: Json) -> None:
        beat.actor, beat.text = SCENARIO, entry.get("text", "")
        if len(self.chapters) == 1 and beat.text.startswith("started "):
            beat.tone = "minor"


def _crowds(record: Record) -> dict[Key, str]:
    """Objects of a kind too numerous for a lane each, with the lane that they share."""
    keys = {key for entry in record.entries if (key := record.about(entry))}
    notable = [each for each in record.entries if each["index"] in record.witnesses or each.get("fault")]
    keys -= {record.about(each) for each in notable}
    sizes = Counter(key[:3] for key in keys)
    return {
        key: str(key._replace(name=f"({sizes[key[:3]]} of them)"))
        for key in keys
        if sizes[key[:3]] > _MOST_LANES_OF_A_KIND
    }


def _gist(beat: Beat) -> str:
    """What the members of a crowd have in common: names and times differ."""
    return re.sub(r"\d+", "", beat.text.replace(beat.about.name, "") if beat.about else beat.text)
