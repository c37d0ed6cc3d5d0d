"""What a request means."""

from dataclasses import dataclass
from urllib.parse import parse_qs, unquote

from lastrites.history.entries import Write
from lastrites.proxy.bodies import asks_for_dry_run, patched_fields, summarize

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
WRITING_VERBS = (*_VERBS.values(), "deletecollection")
_NAMESPACE_SUBRESOURCES = ("status", "finalize")
TUNNELS = ("proxy", "exec", "attach", "portforward")  # subresources that pass a request on, unread
_REVIEWS = ("authentication.k8s.io/", "authorization.k8s.io/")


@dataclass(frozen=True)
class Request:
    method: str
    verb: str
    api_version: str
    resource: str
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    dry_run: bool = False

    @property
    def is_write(self) -> bool:
        stores_nothing = self.dry_run or self.api_version.startswith(_REVIEWS) or self.subresource == "token"
        return self.method in _VERBS and not stores_nothing

    def as_write(self, cluster: str, actor: str, body: bytes) -> Write:
        sent = summarize(body if self.verb == "create" and not self.name else b"")
        name = self.name or sent.name or sent.generate_name
        fields = patched_fields(body) if self.verb == "patch" else ""
        target = (self.api_version, self.resource, self.subresource, self.namespace, name)
        return Write(cluster, actor, self.method, self.verb, *target, fields)


def parse(method: str, url: str, body: bytes = b"") -> Request | None:
    """None for a URL that names no resource, such as discovery or /version."""
    path, _, query_text = url.partition("?")
    query = parse_qs(query_text)
    match [unquote(part) for part in path.split("/") if part]:
        case ["api", api_version, *rest]:
            pass
        case ["apis", group, version, *rest]:
            api_version = f"{group}/{version}"
        case _:
            return None
    watching = query.get("watch", ["false"])[0].lower() not in ("false", "0")
    if rest[:1] == ["watch"]:
        watching, rest = True, rest[1:]
    namespace = ""
    if len(rest) > 2 and rest[0] == "namespaces" and rest[2] not in _NAMESPACE_SUBRESOURCES:
        namespace, rest = rest[1], rest[2:]
    if not rest:
        return None
    resource, name, subresource = [*rest, "", ""][:3]
    verb = _VERBS.get(method) or ("watch" if watching else "get" if name else "list")
    if verb == "delete" and not name:
        verb = "deletecollection"
    dry_run = "dryRun" in query and subresource not in TUNNELS
    if method == "DELETE" and body and not subresource:  # the API server then ignores the query's options
        dry_run = asks_for_dry_run(body)
    elif subresource == "eviction":
        dry_run |= asks_for_dry_run(body, eviction=True)
    return Request(method, verb, api_version, resource, namespace, name, subresource, dry_run)


def answer(write: Write, code: int, body: bytes) -> Write:
    """Complete a write with what the server said."""
    said = summarize(body)
    write.code = code
    if write.refused:
        write.message = said.message
    else:
        write.resource_version = said.resource_version
        if write.verb == "create" and not write.subresource:
            write.name = said.name or write.name
    return write
