"""The Pod's name server. Every name gets an address of its own, so that a connection tells whom it is for."""

import ipaddress
import re
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

import dns.exception
import dns.message
import dns.rdatatype
import dns.rrset

ADDRESS = "127.0.0.53"
_FIRST = ipaddress.IPv4Address("127.128.0.1")
_SERVICE = re.compile(r"(.+)\.([^.]+)\.svc(?:\.cluster\.local)?")


class Names:
    def __init__(self, listener: socket.socket) -> None:
        self._listener, self._is_open = listener, True
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._thread = threading.Thread(target=self._serve, name="names", daemon=True)
        self._thread.start()

    def of(self, address: str) -> str | None:
        return self._names.get(address)

    def close(self) -> None:
        self._is_open = False
        with suppress(OSError):  # it has no peer, but this wakes its reader all the same
            self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join(5)
        self._listener.close()

    def _serve(self) -> None:
        while self._is_open:
            with suppress(OSError, dns.exception.DNSException):
                asked, sender = self._listener.recvfrom(4096)
                self._listener.sendto(self._answer(asked), sender)

    def _answer(self, asked: bytes) -> bytes:
        reply = dns.message.make_response(dns.message.from_wire(asked), recursion_available=True)
        for question in reply.question:
            if question.rdtype == dns.rdatatype.A:
                name = question.name.to_text(omit_final_dot=True).lower()
                address = self._addresses.setdefault(name, str(_FIRST + len(self._addresses)))
                self._names[address] = name
                reply.answer.append(dns.rrset.from_text(question.name, 30, "IN", "A", address))
        return reply.to_wire()


def port_for(host: str, ports: Mapping[str, int], namespace: str) -> int | None:
    """By the most exact of the patterns. `namespace` is the caller's."""
    spellings = _spellings(host, namespace)
    for pattern in sorted(ports, key=lambda each: ("*" in each, -len(each))):
        if any(fnmatchcase(each, pattern.lower().rstrip(".")) for each in spellings):
            return ports[pattern]
    return None


def _spellings(host: str, namespace: str) -> list[str]:
    """All that a cluster's search path takes for the same Service."""
    if found := _SERVICE.fullmatch(host):
        service, namespace = found.groups()
    elif host.count(".") > 1:
        return [host]
    elif "." in host and host.partition(".")[2] != namespace:
        return [host, f"{host}.svc", f"{host}.svc.cluster.local"]  # it may as well be a domain
    else:
        service = host.partition(".")[0]
    return [service, *(f"{service}.{namespace}{each}" for each in ("", ".svc", ".svc.cluster.local"))]
