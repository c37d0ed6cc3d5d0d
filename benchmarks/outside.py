"""How the harness grows with the calls outside and the inventory's lines: python -m benchmarks.outside

Each size runs in a process of its own, with no cluster. The lines appear for a sample and change their
state, a client makes the calls over TLS while the inventory is followed, and the lines go again.
"""

import http.client
import multiprocessing
import resource
import socket
import ssl
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from aiohttp import web

from lastrites.deploy.outside.inventory import Inventory
from lastrites.deploy.outside.listing import listing
from lastrites.facts.outside import refused_work, writes
from lastrites.facts.ownership import Ownership
from lastrites.history.entries import Key
from lastrites.history.history import History
from lastrites.host.keys import Authority
from lastrites.host.relay import Relays
from lastrites.host.server import Server
from lastrites.names import MAIN_CLUSTER
from lastrites.proxy.faults import Faults
from lastrites.proxy.outside import connection
from lastrites.proxy.outside.link import Destination, Link

SIZES = ((100, 2_000), (1_000, 2_000), (100, 20_000), (1_000, 20_000))
HOST, SAMPLE = "cloud.example", Key(MAIN_CLUSTER, "example.com", "Tenant", "shop", "large")


def main() -> None:
    print("| calls | lines | CPU seconds | MiB gained |\n|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for calls, lines in SIZES:
            seconds, memory = pool.apply(measure, (calls, lines))
            print(f"| {calls:,} | {lines:,} | {seconds:.2f} | {memory:.1f} |")


def measure(calls: int, lines: int) -> tuple[float, float]:
    began, memory, history = time.process_time(), _peak_mib(), History()
    ownership = Ownership(history, ())
    ownership.expect(SAMPLE, ())
    with ExitStack() as opened:
        file = Path(opened.enter_context(tempfile.TemporaryDirectory())) / "lines"
        file.touch()
        read = partial(listing, "cat lines", file.parent)
        inventory = opened.enter_context(closing(Inventory(read, history, lambda line: False, None)))
        client = _client(opened, history)
        for state in ("creating", "active"):
            draft = file.with_name("draft")
            draft.write_text("".join(f"locker l{each}x {state}\n" for each in range(lines)))
            draft.replace(file)
            inventory.catch_up()
        for each in range(calls):
            client.request("PUT", f"/lockers/{each}")
            client.getresponse().read()
        file.write_text("")
        inventory.catch_up()
    assert len(ownership.dependents(SAMPLE)) == lines
    assert len(writes(history.entries)) == calls
    assert not refused_work(history, 0)
    return time.process_time() - began, _peak_mib() - memory


def _client(opened: ExitStack, history: History) -> http.client.HTTPConnection:
    async def accept(request: web.BaseRequest) -> web.Response:
        return web.Response()

    fake, authority = opened.enter_context(closing(Server("the fake", accept))), Authority()
    to = Destination(HOST, 443, int(fake.url.rpartition(":")[2]), history, Faults(history), bool)
    listener, client = socket.create_server(("127.0.0.1", 0)), http.client.HTTPConnection(HOST)
    relays = opened.enter_context(closing(Relays()))
    relays.serve(listener, lambda *ends: connection.serve(Link(*ends), to, authority))
    trust = ssl.create_default_context(cadata=authority.pem.decode())
    client.sock = trust.wrap_socket(socket.create_connection(listener.getsockname()), server_hostname=HOST)
    return opened.enter_context(closing(client))


def _peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    main()
