"""A protocol that we cannot read. Whatever the caller sends is a call, which fails if the line is cut."""

import asyncio

from lastrites.proxy.outside.link import Destination, Link
from lastrites.proxy.outside.passage import Passage

METHOD = "TCP"


async def carry(caller: Link, fake: Link, destination: Destination) -> None:
    unanswered: list[Passage] = []

    async def ask() -> None:
        while piece := await caller.receive():
            passage = destination.passage(METHOD, "unknown")
            if not await passage.goes_on():
                raise ConnectionAbortedError
            unanswered.append(passage)
            await fake.send(piece)
        fake.writer.write_eof()

    async def answer() -> None:
        while piece := await fake.receive():
            while unanswered:
                if not await unanswered.pop(0).replies():
                    raise ConnectionAbortedError
            await caller.send(piece)
        raise ConnectionAbortedError  # the fake has hung up

    directions = [asyncio.create_task(ask()), asyncio.create_task(answer())]
    try:
        await asyncio.gather(*directions)
    finally:
        for each in directions:
            each.cancel()
