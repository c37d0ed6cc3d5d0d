"""A name for this process, by which a later run can tell whether it has ended."""

import hashlib
import os
import re
import socket

import psutil


def process_name() -> str:
    return f"{_machine()}-{os.getpid()}"


def has_ended(name: str) -> bool:
    """False for a process of another machine or container, about which nothing is known here."""
    found = re.fullmatch(rf"{_machine()}-(\d{{1,9}})", name)
    return found is not None and not psutil.pid_exists(int(found[1]))


def _machine() -> str:
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:6]
