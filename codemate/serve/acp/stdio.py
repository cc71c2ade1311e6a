"""Takes standard input and output for the protocol alone."""

import asyncio
import os
import socket
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

_MESSAGE_LIMIT = 50_000_000
_CHUNK = 65_536


@asynccontextmanager
async def protocol_streams() -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    """From here on, what an agent or a child process prints goes to standard error.

    The bytes pass through a socket pair, because asyncio cannot wait on Windows' own pipes.
    """
    incoming, outgoing = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    near, far = socket.socketpair()
    threading.Thread(target=_copy_in, args=(incoming, far), daemon=True).start()
    copying_out = threading.Thread(target=_copy_out, args=(far, outgoing), daemon=True)
    copying_out.start()
    reader, writer = await asyncio.open_connection(sock=near, limit=_MESSAGE_LIMIT)
    try:
        yield reader, writer
    finally:
        writer.close()
        await asyncio.to_thread(copying_out.join, 1)


def _copy_in(descriptor: int, connection: socket.socket) -> None:
    with suppress(OSError):  # The server has closed first.
        while chunk := os.read(descriptor, _CHUNK):
            connection.sendall(chunk)
        time.sleep(0.3)  # At the end of its input, the SDK drops the requests not yet answered.
        connection.shutdown(socket.SHUT_WR)


def _copy_out(connection: socket.socket, descriptor: int) -> None:
    with suppress(OSError), open(descriptor, "wb") as output:  # The editor has gone.
        while chunk := connection.recv(_CHUNK):
            output.write(chunk)
            output.flush()
