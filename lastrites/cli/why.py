"""`lastrites why`: explains why an object is still terminating. It changes nothing."""

import argparse
import gc
import json
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from typing import NoReturn

from lastrites import cli
from lastrites.errors import BadInput, LastritesError
from lastrites.history.redaction import Redactor
from lastrites.kube.api import Api
from lastrites.kube.connection import connect
from lastrites.kube.discovery import Discovery
from lastrites.kube.kubeconfig import Context, find_context
from lastrites.text import counted
from lastrites.why.ages import format_age, parse_age
from lastrites.why.causes.owners import leaks
from lastrites.why.diagnosis import Diagnosis
from lastrites.why.document import document
from lastrites.why.items import Item, type_of
from lastrites.why.probe import probe
from lastrites.why.search import Search
from lastrites.why.survey import LiveLookups, NotFound, Survey
from lastrites.why.words import explanation, listing, tidy

_USUAL_AGE = "1m"


def main(args: list[str]) -> int:
    gc.disable()  # in a large cluster it would look the whole inventory over many times, and free nothing
    try:
        return _answer(_parser().parse_intermixed_args(args))
    finally:
        gc.enable()


def _answer(options: argparse.Namespace) -> int:
    target, least_age = _target(options), parse_age(options.older_than or _USUAL_AGE)
    if options.groups and not options.user:
        raise BadInput("--as-group needs --as")
    context = find_context(options.kubeconfig, options.context)
    namespace = "" if options.all_namespaces else options.namespace or context.namespace
    with closing(Api(connect(context).impersonating(options.user, options.groups))) as api:
        try:
            discovery = Discovery(api)
        except json.JSONDecodeError:
            raise LastritesError(f"{api.connection.server} is not a Kubernetes API server") from None
        survey = Survey(api, discovery)
        if target:
            stuck = [_find(survey, discovery, *target, namespace)]
        else:
            survey.scan(namespace)
            stuck = [each for each in survey.inventory.terminating if namespace in ("", each.namespace)]
        now, inventory = _server_time(api), survey.inventory
        chosen = stuck if target else _older_than(stuck, least_age, now)
        leaked = [] if target else [each for each in leaks(inventory) if namespace in ("", each.namespace)]
        lookups = LiveLookups(api, inventory, now)
        Search(api, discovery, survey, lookups).follow(chosen)
        diagnose = partial(Diagnosis, inventory, chosen, lookups, _leading_here(options, context), leaked)
        if options.probe:
            probe(
                api,
                (write for hold in diagnose().holds.values() for write in hold.writes),
                inventory,
                lookups,
            )
        diagnosis = diagnose()

    if options.output == "json":
        sys.stdout.writelines(document(diagnosis, now))
        return 0
    heading = _heading(len(chosen), len(stuck) - len(chosen), least_age, namespace)
    lines = explanation(diagnosis, now) if target else listing(diagnosis, now, heading)
    sys.stdout.writelines(f"{line}\n" for line in tidy(lines, Redactor()))
    return 0


def kubectl_plugin() -> int:
    """kubectl runs `kubectl-why` for `kubectl why`."""
    return cli.main(["why", *sys.argv[1:]])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. See `{self.prog} --help`")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "lastrites why",
        description="Explain why an object is still terminating, or list all that are. It changes nothing.",
    )
    option = parser.add_argument
    option("object", nargs="*", metavar="KIND/NAME", help="as for kubectl: deploy/web, or `deploy web`")
    option("-n", "--namespace", help="default: the context's")
    option("-A", "--all-namespaces", action="store_true", help="list what is stuck in the whole cluster")
    option(
        "--older-than", metavar="AGE", help=f"list only what has been stuck this long (default: {_USUAL_AGE})"
    )
    option(
        "--probe", action="store_true", help="send the writes that are due as dry runs, and quote refusals"
    )
    option("-o", "--output", choices=["text", "json"], default="text")
    option("--kubeconfig", metavar="FILE", help="default: $KUBECONFIG, then ~/.kube/config")
    option("--context", help="default: the current one")
    option("--as", dest="user", metavar="USER", help="act as this user or ServiceAccount")
    option(
        "--as-group", dest="groups", metavar="GROUP", action="append", default=[], help="and in this group"
    )
    return parser


def _leading_here(options: argparse.Namespace, context: Context) -> list[str]:
    """A pasted command must reach the cluster that was looked at, whatever is current by then."""
    given = [("kubeconfig", options.kubeconfig), ("context", context.name), ("as", options.user)]
    given += [("as-group", each) for each in options.groups]
    return [f"--{name}={value}" for name, value in given if value]


def _target(options: argparse.Namespace) -> tuple[str, str] | None:
    if not options.object:
        return None
    parts = "/".join(options.object).split("/")
    if len(parts) != 2 or not all(parts) or parts[1] in (".", ".."):
        given = " ".join(options.object)
        raise BadInput(f"name one object as KIND/NAME, not {given!r}, or give -A to list all that are stuck")
    if options.all_namespaces or options.older_than:
        raise BadInput("-A and --older-than choose what to list, and cannot go with an object's name")
    return parts[0], parts[1]


def _find(survey: Survey, discovery: Discovery, kind: str, name: str, namespace: str) -> Item:
    meant, *others = discovery.resolve(kind)
    try:
        return survey.around(meant, name, namespace)
    except NotFound as error:
        names = ", ".join(type_of(each.group, each.plural) for each in others)
        raise NotFound(f"{error}. {kind!r} can also mean {names}" if others else str(error)) from None


def _server_time(api: Api) -> datetime:
    """Ages are measured by the clock that stamped the deletions."""
    try:
        return parsedate_to_datetime(api.send("GET", "/api").headers["Date"]).astimezone(UTC)
    except (LastritesError, KeyError, ValueError):
        return datetime.now(UTC)


def _older_than(items: list[Item], age: timedelta, now: datetime) -> list[Item]:
    """The oldest first."""
    old = [item for item in items if item.deleted_at and max(now - item.deleted_at, timedelta()) >= age]
    return sorted(old, key=lambda item: (item.deleted_at, item.namespace, str(item)))


def _heading(old: int, young: int, age: timedelta, namespace: str) -> str:
    where = f"in the namespace {namespace}" if namespace else "in the cluster"
    younger = f" {young} more for less: --older-than 0 lists them." if young else ""
    return f"Terminating {where} for {format_age(age)} or longer: {counted(old, 'object')}.{younger}"
