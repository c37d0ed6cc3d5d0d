"""The cloud's load balancers, each owned by its Service."""

import secrets

from fakes.cloud.records import Records
from lastrites.history.history import History
from lastrites.history.tracked import Tracked
from lastrites.kube.kinds import Json


class Balancers:
    def __init__(self, history: History) -> None:
        self._records = Records(history, "LoadBalancer")

    def of(self, service: Json) -> Tracked:
        return self._records.tracked(_name(service))

    def get(self, asked: Json) -> Json:
        balancer = self._records.present.get(_name(asked["service"]))
        return {"exists": True, "status": balancer["status"]} if balancer else {"exists": False}

    def ensure(self, asked: Json, *, by_hostname: bool) -> Json:
        service, name = asked["service"], _name(asked["service"])
        if by_hostname:
            ports = [
                {"port": each["port"], "protocol": each["protocol"]} for each in service["spec"]["ports"]
            ]
            status = {"ingress": [{"hostname": f"{name}.cloud.invalid", "ports": ports}]}
        else:
            address = f"198.18.{secrets.randbelow(256)}.{secrets.randbelow(254) + 1}"
            status = self.get(asked).get("status") or {"ingress": [{"ip": address}]}
        owner = {"kind": "Service", "name": service["metadata"]["name"], "uid": service["metadata"]["uid"]}
        self._records.store(
            name, {"status": status, "backends": sorted(asked["nodes"])}, ownerReferences=[owner]
        )
        return {"status": status}

    def update(self, asked: Json) -> Json:
        if not self.get(asked)["exists"]:
            return {"error": "no such load balancer"}
        self._records.store(_name(asked["service"]), {"backends": sorted(asked["nodes"])})
        return {}

    def delete(self, asked: Json) -> Json:
        self._records.remove(_name(asked["service"]))
        return {}


def _name(service: Json) -> str:
    # Real clouds name a balancer after the Service's UID, so a re-created Service gets a new one.
    return f"{service['metadata']['name']}-{service['metadata']['uid'][:5]}"
