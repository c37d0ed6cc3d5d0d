"""Fills in what an older timeline.json lacks: groups, namespaces, the kinds of writes, and canaries."""

from lastrites.kube.kinds import Json


def upgrade(entries: list[Json]) -> None:
    revisions = [each for each in entries if each["type"] == "revision"]
    keys: dict[tuple[str, str], list[Json]] = {}
    for each in revisions:
        found, key = each["object"], each["key"]
        key["group"] = found.get("apiVersion", "").rpartition("/")[0]
        key["namespace"] = found["metadata"].get("namespace", "")
        keys.setdefault((key["place"], key["name"]), []).append(key)
    for each in entries:
        names = [each.get("text", "")] if each["type"] == "log" else []
        if each["type"] == "revision":
            owners = each["object"]["metadata"].get("ownerReferences") or []
            names = [each["key"]["name"], *(owner["name"] for owner in owners)]
        elif each["type"] == "write":
            kinds = [key["kind"] for key in keys.get((each["place"], each["name"]), [])]
            each["kind"] = next((kind for kind in kinds if _is_plural(each["resource"], kind)), "")
            names = [each["name"]]
        elif each["type"] == "call":
            about = each["about"]
            namesakes = (
                key for key in keys.get((about["place"], about["name"]), []) if key["kind"] == about["kind"]
            )
            about |= next(namesakes, {"group": "", "namespace": ""})
            names = [about["name"]]
        each["canary"] = any("canary-" in name for name in names)


def _is_plural(resource: str, kind: str) -> bool:
    """There is no discovery to ask."""
    stem = kind.lower()
    return resource in (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies")
