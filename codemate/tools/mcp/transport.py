"""Opens the streams to one MCP server, and notices when the server dies or only babbles."""

import os
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from codemate.tools.mcp.config import ServerConfig

_JUNK_LIMIT = 2_000  # Lines in a row that are not protocol messages.
_TAIL_BYTES = 2_000


class ErrorOutput:
    """Keeps the end of what a server writes to standard error, and drops the rest."""

    def __init__(self) -> None:
        self._tail = b""
        reading, writing = os.pipe()
        self.pipe = os.fdopen(writing, "w")
        self._thread = threading.Thread(target=self._drain, args=(reading,), daemon=True)
        self._thread.start()

    def last_line(self) -> str:
        """Call this once the server has ended."""
        self.pipe.close()
        self._thread.join(0.5)
        return self._tail.decode(errors="replace").strip().rpartition("\n")[2].strip()

    def _drain(self, descriptor: int) -> None:
        with open(descriptor, "rb", buffering=0) as pipe:
            while chunk := pipe.read(65_536):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
                time.sleep(0.005)  # An endless flood must not take a whole core.


@asynccontextmanager
async def watched_streams(
    config: ServerConfig, errors: ErrorOutput, on_end: Callable[[str], None]
) -> AsyncIterator[tuple[Any, Any]]:
    """The SDK's own client would learn of a server's death only at its next request."""
    async with AsyncExitStack() as stack:
        incoming, outgoing = await _open(stack, config, errors)
        relayed, messages = anyio.create_memory_object_stream[object]()

        async def relay() -> None:
            junk = 0
            async with relayed:
                async for message in incoming:
                    junk = junk + 1 if isinstance(message, Exception) else 0
                    if junk > _JUNK_LIMIT:
                        return on_end("It floods its output with text that is not MCP.")
                    if not junk:
                        await relayed.send(message)
                return on_end("It closed the connection.")

        async with messages, anyio.create_task_group() as group:
            group.start_soon(relay)
            yield messages, outgoing
            group.cancel_scope.cancel()


async def _open(stack: AsyncExitStack, config: ServerConfig, errors: ErrorOutput) -> Any:
    if config.command:
        program, *arguments = config.command
        parameters = StdioServerParameters(
            command=program, args=arguments, env=dict(config.env), cwd=config.folder
        )
        return await stack.enter_async_context(stdio_client(parameters, errors.pipe))
    if config.sse:
        return await stack.enter_async_context(sse_client(config.url, dict(config.headers)))
    import httpx2

    # Requests are timed one by one; a stream of notifications may be silent for any time.
    timeout = httpx2.Timeout(config.timeout, read=None)
    http = httpx2.AsyncClient(headers=dict(config.headers), timeout=timeout)
    await stack.enter_async_context(http)
    return await stack.enter_async_context(streamable_http_client(config.url, http_client=http))
