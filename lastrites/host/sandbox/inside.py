"""What has to be done from inside a private network. It runs as a script: standard library only."""

import contextlib
import os
import sys


def hold() -> None:
    """Keeps the network alive until the harness closes our standard input, which is a socket.

    A socket stays in the network in which it was made. So this hands the harness a new one whenever it
    asks, and the harness listens or connects with it as if it were inside.
    """
    import socket

    with contextlib.suppress(OSError), open("/proc/sys/net/ipv4/ip_unprivileged_port_start", "w") as lowest:  # noqa: PTH123
        lowest.write("0")  # as container runtimes do
    channel = socket.socket(fileno=0)
    channel.send(str(os.getpid()).encode())
    while asked := channel.recv(2):
        try:
            with socket.socket(*asked) as made:
                socket.send_fds(channel, [b"s"], [made.fileno()])
        except OSError:
            channel.send(b"-")


def join(holder: str, *command: str) -> None:
    """Runs the command in the holder's network. bubblewrap can make one, but cannot join one."""
    import ctypes
    import signal

    for namespace in [os.open(f"/proc/{holder}/ns/{each}", os.O_RDONLY) for each in ("user", "net")]:
        if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
            sys.exit(f"cannot join the Pod's network: {os.strerror(ctypes.get_errno())}")
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and that is inherited
        signal.signal(ignored, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    join(*sys.argv[1:]) if sys.argv[1:] else hold()
