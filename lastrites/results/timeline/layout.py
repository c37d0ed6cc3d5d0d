"""Where a story goes on the page: a lane for each object, with tracks for its finalizers and calls.

Positions are percentages of the width. They keep the order of events and not their durations, since a
race lasts milliseconds and a wait many seconds.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from lastrites.history.entries import Key
from lastrites.kube.kinds import Json
from lastrites.names import SCENARIO
from lastrites.results.timeline.revisions import finalizers, is_terminating
from lastrites.results.timeline.story import Beat, Chapter, Story

_NARROWEST_STEP = 0.11  # of all the beats, so that its title has room
_MINOR_WIDTH = 0.05
_OPENING_SHARE = 0.6  # the first step only sets the scene


@dataclass
class Bar:
    state: str  # `live`, `terminating`, `finalizer` or `held`
    start: float
    end: float | None = None  # None if it lasted to the end


@dataclass
class Mark:
    at: float
    beat: Beat
    caption: str
    room: float  # for the caption, up to the next mark


@dataclass
class Track:
    bars: list[Bar] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    def mark(self, at: float, beat: Beat, caption: str) -> None:
        if self.marks:
            self.marks[-1].room = at - self.marks[-1].at
        self.marks.append(Mark(at, beat, caption, 100 - at))

    def enter(self, state: str | None, at: float) -> bool:
        """Whether that is a change."""
        current = self.bars[-1] if self.bars and self.bars[-1].end is None else None
        if (current.state if current else None) == state:
            return False
        if current:
            current.end = at
        if state:
            self.bars.append(Bar(state, at))
        return True


@dataclass
class Lane:
    life: Track = field(default_factory=Track)
    tracks: dict[tuple[str, str], Track] = field(default_factory=lambda: defaultdict(Track))
    witnesses: list[tuple[float, Beat]] = field(default_factory=list)
    members: dict[Key, Json] = field(default_factory=dict)  # those that exist now

    @property
    def ordered_tracks(self) -> list[tuple[tuple[str, str], Track]]:
        """Finalizers right under the life that they prolong, then calls, then events."""
        return sorted(self.tracks.items(), key=lambda it: (it[0][0] != "finalizer", it[0][0] == "events"))

    def take(self, beat: Beat, at: float) -> None:
        entry, track, caption = beat.entry, self.life, beat.text
        if entry["type"] == "call":
            track = self.tracks[f"{entry['place']} call", entry["method"]]
            track.enter("held" if entry["phase"] == "held" else None, at)
            caption = entry["phase"]
        elif entry["type"] == "revision" and not Key.from_json(entry["key"]).is_event:
            track = self._revise([entry, *beat.alike], at)
            caption = re.split("[:;]", beat.text)[0].removeprefix("finalizer ")
            caption = "gone" if entry["deleted"] else caption
            caption = f"{len(beat.alike) + 1} {caption}" if beat.alike else caption
        elif entry["type"] == "revision" and beat.tone in ("plain", "trouble"):
            track, caption = self.tracks["events", ""], entry["object"].get("reason", "")
        elif entry["type"] == "note":
            caption = beat.text.partition(":")[0]
        if beat.tone == "witness":
            self.witnesses.append((at, beat))
        elif beat.number:
            track.mark(at, beat, caption)

    def _revise(self, revisions: list[Json], at: float) -> Track:
        """Returns the track on which the change shows best."""
        for each in revisions:
            self.members[Key.from_json(each["key"])] = each["object"]
            if each["deleted"]:
                del self.members[Key.from_json(each["key"])]
        state = "terminating" if all(map(is_terminating, self.members.values())) else "live"
        changed = [self.life] if self.life.enter(state if self.members else None, at) else []
        held_by = [name for each in self.members.values() for name in finalizers(each)]
        for name in dict.fromkeys([*(name for sort, name in self.tracks if sort == "finalizer"), *held_by]):
            if self.tracks["finalizer", name].enter("finalizer" if name in held_by else None, at):
                changed.append(self.tracks["finalizer", name])
        return changed[0] if changed else self.life


class Layout:
    def __init__(self, story: Story) -> None:
        chapters = [each for each in story.chapters if each.number or any(b.number for b in each.beats)]
        narrowest = max(1.0, _NARROWEST_STEP * sum(map(_width, story.beats)))
        shares = [_OPENING_SHARE if each.number <= 1 else 1 for each in chapters]
        widths = [
            max(narrowest, share * sum(map(_width, each.beats)))
            for each, share in zip(chapters, shares, strict=True)
        ]
        self.bands: list[tuple[float, float, Chapter]] = []
        lanes: dict[str, Lane] = defaultdict(Lane)
        start = 0.0
        for chapter, width in zip(chapters, widths, strict=True):
            span = 100 * width / sum(widths)
            self.bands.append((start, span, chapter))
            unit, at = span / (sum(map(_width, chapter.beats)) + 0.6), start
            at += 0.3 * unit
            for beat in chapter.beats:
                lanes[beat.lane].take(beat, at + unit * _width(beat) / 2)
                at += unit * _width(beat)
            start += span
        drawn = [name for name, each in lanes.items() if each.tracks or each.witnesses or each.life.marks]
        drawn.sort(key=lambda name: (name != SCENARIO, not lanes[name].life.bars))
        self.lanes = {name: lanes[name] for name in drawn}


def _width(beat: Beat) -> float:
    return 1.0 if beat.number else _MINOR_WIDTH
