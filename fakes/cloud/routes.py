"""The cloud's routes, each from a Pod range to its Node."""

from fakes.cloud.records import Records
from lastrites.history.history import History
from lastrites.history.tracked import Tracked
from lastrites.kube.kinds import Json


class Routes:
    def __init__(self, history: History) -> None:
        self._records = Records(history, "Route")

    def to(self, node_name: str, pod_range: str) -> Tracked:
        return self._records.tracked(_name({"TargetNode": node_name, "DestinationCIDR": pod_range}))

    def all(self, asked: Json) -> Json:
        return {"routes": [each["route"] for each in self._records.present.values()]}

    def create(self, asked: Json) -> Json:
        name = _name(asked["route"])
        self._records.store(name, {"route": asked["route"] | {"Name": name}})
        return {}

    def delete(self, asked: Json) -> Json:
        self._records.remove(_name(asked["route"]))
        return {}


def _name(route: Json) -> str:
    return f"{route['TargetNode']}-{route['DestinationCIDR'].replace('/', '-')}"
