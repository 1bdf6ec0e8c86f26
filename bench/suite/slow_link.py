"""A relay that delays every byte, so that the time that a step takes counts its round trips."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harness.process import HOST, free_port

ROUND_TRIP_SECONDS = 0.05


async def _forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    later = asyncio.get_running_loop().call_later
    with suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            later(ROUND_TRIP_SECONDS / 2, writer.write, data)
    later(ROUND_TRIP_SECONDS / 2, writer.close)


@contextmanager
def slow_link(upstream_port: int) -> Iterator[int]:
    """Gives the port to dial."""

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        upstream_reader, upstream_writer = await asyncio.open_connection(HOST, upstream_port)
        await asyncio.gather(_forward(reader, upstream_writer), _forward(upstream_reader, writer))

    async def serve() -> None:
        async with await asyncio.start_server(relay, HOST, port):
            listening.set()
            await asyncio.to_thread(finished.wait)
            await asyncio.sleep(2 * ROUND_TRIP_SECONDS)

    port, listening, finished = free_port(), threading.Event(), threading.Event()
    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        listening.wait(10)
        yield port
    finally:
        finished.set()
        thread.join()
