"""The first program in a sandbox with a network of its own. It runs as a script: standard library only.

A socket stays in the network in which it was made. So this hands the harness a new one whenever it asks,
and the harness listens or connects with it as if it were inside.
"""

import os
import signal
import socket
import sys


def main(folder: str, *command: str) -> None:
    channel = socket.socket(socket.AF_UNIX)
    channel.connect(f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}/channel")  # the full path may be too long

    def answer_until(last: bytes) -> None:
        while channel.recv(1) not in (last, b""):
            with socket.socket() as made:
                socket.send_fds(channel, [b"s"], [made.fileno()])

    answer_until(b"!")  # what the program connects to is listening now
    if os.fork():
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
        os.execvp(command[0], command)
    os.closerange(1, 3)
    answer_until(b"")


if __name__ == "__main__":
    main(*sys.argv[1:])
