"""Which objects an object names, and so, asked of many, who refers to one.

Kubernetes records no such tie. A value is a reference if a `kind` stands beside it, if its field is called
after a kind, or if the CRD's schema says so. Of the kinds that a field could mean, it means the closest.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from lastrites.facts.certainty import Certainty
from lastrites.facts.groups import is_built_in, project_of
from lastrites.kube.kinds import SECRET, Json, Kind, dig

Path = tuple[str | int, ...]

_NAME = re.compile(r"[a-z0-9][\w.:-]{0,252}")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_POINTING = re.compile(r"(?: key)?(?: (?:refs?|references?|names?))+$")
_NOT_SEARCHED = frozenset({"apiVersion", "kind", "metadata", "data", "stringData", "binaryData"})
_PAST = re.compile(r"[cC]onditions$|[hH]istory|^previous|^last[A-Z]")
_MARKS = ("labels", "annotations", "matchLabels", "nodeSelector", "selector")
# An entry with more than these defines something, and its `name` is its own.
_OF_A_POINTER = frozenset({"name", "namespace", "uid", "key", "optional", "items", "defaultMode", "port"})
_SAYS_IT_NAMES = re.compile(
    r"\b(?:[nN]ames? of|[rR]efer\w*(?: to)?|[pP]oints to|[iI]dentifies)(?: (?:the|an?|existing|Kubernetes))*"
    r" `?([A-Z]\w+)\b(?!'s| (?:port|key|field|label|annotation|container|volume))"
)
_SAYS_IT_DOES_NOT = re.compile(
    r"not an? (?:object )?reference|free[- ]?(?:form|text)|for generating", re.IGNORECASE
)
_STATING = ("kind", "Kind", "group", "Group", "Version")
_DEEPEST, _NESTED = 16, (dict, list)


class Reference(NamedTuple):
    kind: Kind
    namespace: str  # empty if the kind has none, or if a cluster-scoped object does not say which
    name: str
    path: Path
    certainty: Certainty
    uid: str = ""  # if it gives one

    @property
    def field(self) -> str:
        if self.path[0] == "metadata":
            return f"the {str(self.path[1])[:-1]} {self.path[2]}"
        return "".join(f"[{each}]" if isinstance(each, int) else f".{each}" for each in self.path)[1:]

    def is_to(self, kind: Kind, namespace: str, name: str, uid: str = "") -> bool:
        return (
            (self.kind.group, self.kind.name, self.name) == (kind.group, kind.name, name)
            and self.namespace in ("", namespace)
            and (not uid or self.uid in ("", uid))
        )


class Mention(NamedTuple):
    """A value that could be a name."""

    name: str
    qualifier: str  # what stood before a slash: a namespace or a kind
    path: Path
    beside: Json


class Referents:
    """The kinds that can be referred to. Give it all that are served, so that each field gets its own."""

    def __init__(self, kinds: Iterable[Kind]) -> None:
        self._called: dict[str, list[Kind]] = defaultdict(list)  # by name or plural, in lower case
        self._ending_in: dict[str, list[Kind]] = defaultdict(list)  # likewise, by their last words
        self._meant: dict[object, list[tuple[Kind, int]]] = {}  # the objects of a kind have the same fields
        for kind in {(each.group, each.name): each for each in reversed(list(kinds))}.values():
            words = _words(kind.name)
            initials = ["".join(each[0] for each in words)] if len(words) > 2 else []
            for name in {kind.name.lower(), kind.plural, *initials}:
                self._called[name].append(kind)
            for start in (len("".join(words[:count])) for count in range(1, len(words))):
                for ending in {kind.name.lower()[start:], kind.plural[start:]}:
                    self._ending_in[ending].append(kind)

    def named_by(
        self, found: Json, schema: Json | None = None, names: Container[str] | None = None
    ) -> Iterator[Reference]:
        """`schema` is the `openAPIV3Schema` of its CRD. With `names`, only those are looked for."""
        group, home = found["apiVersion"].rpartition("/")[0], found["metadata"].get("namespace", "")
        for mention in mentions(found, names):
            field = (found["apiVersion"], found.get("kind"), not schema, _shape(mention))
            if field not in self._meant:
                self._meant[field] = self._meanings(mention, group, schema or {})
            for kind, doubt in self._meant[field]:
                namespace = _namespace(mention, home, kind) if kind.namespaced else ""
                certainty = Certainty(min(doubt + (kind.namespaced and not namespace), Certainty.GUESS))
                uid = mention.beside.get("uid") if mention.path[-1] == "name" else ""
                yield Reference(kind, namespace, mention.name, mention.path, certainty, str(uid or ""))

    def _meanings(self, mention: Mention, group: str, schema: Json) -> list[tuple[Kind, int]]:
        """The kinds that it may name, each with the number of reasons for doubt."""
        path = mention.path
        own, outer = _schema_at(schema, path), _schema_at(schema, path[:-1])
        is_mark = len(path) > 1 and path[-2] in _MARKS
        project = project_of(str(path[-1])) if is_mark else _project(group)
        if (stated := self._stated(mention, outer)) is not None:
            return [(kind, 0) for kind in _nearest(stated, project)]
        description = " ".join(
            " ".join(each.get("description", "").split())
            for each in ([own, outer] if path[-1] == "name" else [own])
        )
        if "enum" in own or _SAYS_IT_DOES_NOT.search(description):
            return []
        noun, points = _noun(path[-1:] if is_mark else path)
        described = [
            kind
            for name in _SAYS_IT_NAMES.findall(description)
            for kind in self._called.get(name.lower(), ())
            if name.startswith(kind.name)
        ]
        suggested = self._suggested(noun, path, project)
        if described:
            agreed = [kind for kind in described if kind in suggested]
            return [(kind, int(not agreed)) for kind in _nearest(agreed or described, project)]

        defines = (
            path[-1] == "name" and not _noun(path[:-1])[1] and not _OF_A_POINTER.issuperset(mention.beside)
        )
        if is_built_in(group) and not is_mark:  # these name another project's kinds only with a `kind`
            suggested = [] if defines else [kind for kind in suggested if is_built_in(kind.group)]
        if not suggested and path[-1] == "name" and not defines and not is_built_in(group):
            is_secret = "key" in mention.beside or noun[-1:] == ("credentials",)
            return [(SECRET, 1)] if is_secret else []
        is_unrelated = bool(description.strip()) and not re.search(
            "|".join(("name", "refer", *noun[-1:])), description, re.IGNORECASE
        )

        def doubt(kind: Kind) -> int:
            if _project(kind.group) == project:
                return int(is_mark or not points) + defines + (is_unrelated and not points)
            if is_built_in(kind.group) and not is_mark:  # `role: master` is seldom a Role
                is_a_plain_word = kind != SECRET and kind.name.lower() == noun[-1]
                return (0 if points else 1 + is_a_plain_word) + 2 * defines
            return 1 + (is_mark or not points) + defines

        return [(kind, doubt(kind)) for kind in suggested]

    def _stated(self, mention: Mention, schema: Json) -> list[Kind] | None:
        """None if no kind is given with the name."""
        if mention.qualifier[:1].isupper():
            return self._called.get(mention.qualifier.lower(), [])

        def given(*words: str) -> str | None:
            for key in (key for word in words for key in _siblings(mention.path, word)):
                value = mention.beside.get(key, dig(schema, "properties", key, "default"))
                if isinstance(value, str):
                    return value
            return None

        if not (name := given("kind")):
            return None
        version, group = given("apiVersion"), given("apiGroup", "group")
        group = version.rpartition("/")[0] if version else group and group.partition("/")[0]
        return [
            each
            for each in self._called.get(name.lower(), ())
            if group in (None, each.group, each.group or "core")
        ]

    def _suggested(self, noun: tuple[str, ...], path: Path, project: str) -> list[Kind]:
        """`tlsSecret` ends in a kind. `claim` is the end of several, and means one of its own project's."""
        endings = ("".join(noun[start:]) for start in range(len(noun)))
        whole = next((self._called[each] for each in endings if each in self._called), [])
        partial = self._ending_in.get("".join(noun), [])
        around = {word for each in path[-3:] for word in _words(str(each))}
        spelled_out = [kind for kind in partial if around.issuperset(_words(kind.name))]
        own = [kind for kind in whole if _project(kind.group) == project]
        near = [] if any(is_built_in(kind.group) for kind in whole) else partial
        return (
            spelled_out
            or own
            or [kind for kind in near if _project(kind.group) == project]
            or _nearest(whole, project)
        )


def mentions(found: Json, names: Container[str] | None = None) -> list[Mention]:
    """In its labels, its annotations and all its fields, but never in `data`."""
    mentioned: list[Mention] = []
    for where in ("labels", "annotations"):
        if marks := found["metadata"].get(where):
            _search(marks, ("metadata", where), marks, names, mentioned)
    _search({key: found[key] for key in found if key not in _NOT_SEARCHED}, (), {}, names, mentioned)
    return mentioned


def _search(
    values: Json | list[Any], path: Path, beside: Json, names: Container[str] | None, mentioned: list[Mention]
) -> None:
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        if isinstance(value, _NESTED) and len(path) < _DEEPEST and not _is_past(key):
            _search(value, (*path, key), value if isinstance(value, dict) else beside, names, mentioned)
        elif isinstance(value, str) and (names is None or value in names or "/" in value or "," in value):
            is_a_list = path[:1] == ("metadata",) and not value.startswith("{")
            for each in value.split(",") if is_a_list else [value]:
                qualifier, _, name = each.strip().rpartition("/")
                is_name = _NAME.fullmatch(name) if names is None else name in names
                if is_name and (not qualifier or _NAME.fullmatch(qualifier.lower())):
                    mentioned.append(Mention(name, qualifier, (*path, key), beside))


def _shape(mention: Mention) -> object:
    """All that its meaning depends on, which the name does not."""
    beside = ((key, str(value)) if key.endswith(_STATING) else key for key, value in mention.beside.items())
    return mention.path, mention.qualifier[:1].isupper() and mention.qualifier, *beside


def _project(group: str) -> str:
    return "kubernetes.io" if is_built_in(group) else project_of(group)


def _nearest(kinds: list[Kind], project: str) -> list[Kind]:
    own = [kind for kind in kinds if _project(kind.group) == project]
    return own or [kind for kind in kinds if is_built_in(kind.group)] or kinds


def _noun(path: Path) -> tuple[tuple[str, ...], bool]:
    """What the field is called after, and whether it says that it is a name or a reference."""
    points = False
    for key in reversed([each for each in path if isinstance(each, str)]):
        words, stripped = _POINTING.subn("", " " + " ".join(_words(key.rpartition("/")[2])))
        points = points or bool(stripped)
        if words.strip():
            return tuple(words.split()), points
    return (), points


def _siblings(path: Path, word: str) -> list[str]:
    """For `namespace`: the same beside `name`, and `plotNamespace` beside `plot` or `plotName`."""
    key = next(each for each in reversed(path) if isinstance(each, str))
    stem = re.sub(r"(?:Ref|Name|[-_.]name|(?<=/)name|^name)s?$", "", key)
    if not stem or stem.endswith("/"):
        return [stem + word]
    return [stem + word[0].upper() + word[1:], f"{stem}-{word}", f"{stem}_{word}"]


def _namespace(mention: Mention, home: str, kind: Kind) -> str:
    if mention.qualifier.lower() not in ("", kind.name.lower(), kind.plural):
        return mention.qualifier
    # At the top of a spec, a plain `namespace` is usually where something is to be made.
    plain = ["namespace"] if len(mention.path) > 2 or not home else []
    given = (mention.beside.get(key) for key in (*_siblings(mention.path, "namespace"), *plain))
    return next((each for each in given if each and isinstance(each, str)), home)


def _schema_at(schema: Json, path: Path) -> Json:
    """An entry of a list has the list's description, unless it has its own."""
    for key in path:
        if isinstance(key, int):
            schema = {"description": schema.get("description", "")} | (schema.get("items") or {})
        else:
            schema = dig(schema, "properties", key) or {}
    return schema


@lru_cache(4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(each.lower() for each in _WORD.findall(name))


@lru_cache(4096)
def _is_past(key: str | int) -> bool:
    return bool(_PAST.search(str(key)))
