"""Which words of a container's command line still apply when the user's command is its program."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

_WRAPPER = re.compile(r"tini(-static)?|dumb-init|catatonit|exec")
_SHELL = re.compile(r"(ba|a|da)?sh")
_INTERPRETER = re.compile(r"python[\d.]*|node|java|ruby|perl|dotnet|(ba|a|da)?sh")
_TAKES_A_VALUE = ("-cp", "-classpath", "--class-path", "--add-opens", "--require", "-X", "-W")


class Arguments(NamedTuple):
    kept: list[str]
    dropped: list[str]  # those that are more than the program's name, and that cannot be passed on


def after(own: Sequence[str], command: Sequence[str], args: Sequence[str]) -> Arguments:
    """`own` is the user's command. `command` and `args` are the container's."""
    if not command:
        return Arguments(list(args), [])
    program, *rest = _unwrapped([*command, *args])
    name, dropped = PurePath(program).name, []
    if _SHELL.fullmatch(name) and len(rest) > 1 and re.fullmatch(r"-\w*c\w*", rest[0]):
        if re.search(r"[$`;&|<>\n]", script := rest[1].replace("\\\n", " ").strip()):
            return Arguments([], [script])
        return after(own, shlex.split(script), [])
    if _INTERPRETER.fullmatch(name) and not _is_only_an_interpreter(own):
        while rest and rest[0].startswith("-"):
            dropped += [rest.pop(0) for _ in rest[: 1 + (rest[0] in _TAKES_A_VALUE)]]
        rest = rest[1:]  # its script, module or jar
    elif rest and not rest[0].startswith("-") and rest[0] in own:  # the user has repeated its subcommand
        while rest and not rest[0].startswith("-"):
            rest.pop(0)
    return Arguments(rest, [each for each in dropped if each not in ("-m", "-jar", "-u")])


def _unwrapped(words: list[str]) -> list[str]:
    while len(words) > 1 and _WRAPPER.fullmatch(PurePath(words[0]).name):
        words = words[words.index("--") + 1 :] if "--" in words[:-1] else words[1:]
    return words


def _is_only_an_interpreter(own: Sequence[str]) -> bool:
    return len(own) == 1 and bool(_INTERPRETER.fullmatch(PurePath(own[0]).name))
