"""Which fields the objects of a kind can have."""

from functools import lru_cache

from lastrites.kube.api import Api, tolerating
from lastrites.kube.kinds import CRD, Json, Kind, dig, group_path

_UNIVERSAL = frozenset({"apiVersion", "kind", "metadata"})


def top_level_fields(api: Api, kind: Kind) -> frozenset[str] | None:
    """None if they can have any, or if the API server does not tell."""
    with tolerating(403, 404, 503):
        if (schema := custom_schema(api, kind)) is not None:
            return _fields(schema)
        return _published(api, kind.api_version).get(kind.name)
    return None


def custom_schema(api: Api, kind: Kind) -> Json | None:
    """None if no CRD defines the kind. A CRD may change, and its published schema follows only later."""
    if "." not in kind.group or not (crd := api.get(CRD, f"{kind.plural}.{kind.group}")):
        return None
    version = kind.api_version.rpartition("/")[2]
    schemas = (each.get("schema") for each in crd["spec"]["versions"] if each["name"] == version)
    return dig(next(schemas, None), "openAPIV3Schema") or {}


@lru_cache(maxsize=32)
def _published(api: Api, api_version: str) -> dict[str, frozenset[str] | None]:
    schemas = dig(api.request("GET", f"/openapi/v3{group_path(api_version)}"), "components", "schemas") or {}
    return {
        named["kind"]: _fields(schema)
        for schema in schemas.values()
        for named in schema.get("x-kubernetes-group-version-kind", [])
        if f"{named['group']}/{named['version']}".lstrip("/") == api_version
    }


def _fields(schema: Json) -> frozenset[str] | None:
    if not schema or schema.get("x-kubernetes-preserve-unknown-fields"):
        return None
    return _UNIVERSAL.union(schema.get("properties", {}))
