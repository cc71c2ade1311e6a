"""Exchanges JSON-RPC messages with a language server's process.

pygls would do it, but it builds a class for each type of the protocol at its first use, and that
takes longer than checking an edit does.
"""

import asyncio
import json
import logging
import re
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, cast

from codemate.errors import CodemateError
from codemate.tools.shell.processes import ProcessTree

log = logging.getLogger(__name__)

_ASK_AGAIN = (-32801, -32802)  # The content was modified; the server cancelled the request.
_LENGTH = re.compile(rb"(?im)^content-length: *(\d+)")

Json = dict[str, Any]


class ServerError(CodemateError):
    """A server has refused a request, or has ended."""


class RpcProcess(asyncio.SubprocessProtocol):
    """A server's process. `handlers` take what it sends unasked; other requests get null."""

    def __init__(self, name: str, handlers: Mapping[str, Callable[[Json], object]]) -> None:
        self.exited = asyncio.get_running_loop().create_future()
        self._name = name
        self._handlers = handlers
        self._numbers = count(1)
        self._answers: dict[int, asyncio.Future[Json]] = {}
        self._output = asyncio.StreamReader()
        self._last_words = b""

    def tell(self, method: str, **params: object) -> None:
        self._send(method=method, params=params)

    async def ask(self, method: str, **params: object) -> Any:
        while True:
            number = next(self._numbers)
            self._answers[number] = asyncio.get_running_loop().create_future()
            self._send(id=number, method=method, params=params)
            try:
                answer = await self.while_alive(self._answers[number])
            finally:
                del self._answers[number]
            if not (error := answer.get("error")):
                return answer.get("result")
            if error["code"] not in _ASK_AGAIN:
                raise ServerError(f"{self._name} refused: {error['message']}")
            await asyncio.sleep(0.05)

    async def while_alive(self, answer: asyncio.Future[Any]) -> Any:
        try:
            await asyncio.wait([answer, self.exited], return_when=asyncio.FIRST_COMPLETED)
            if answer.done():
                return answer.result()
        finally:
            answer.cancel()
        said = self._last_words.decode(errors="replace").strip().partition("\n")[0]
        raise ServerError(f"{self._name} has ended.", said)

    async def close(self) -> None:
        """A server has nothing to save, so it is not asked to shut down."""
        if not self.exited.done():
            self._tree.kill()
        await asyncio.shield(self.exited)

    def _send(self, **message: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        if not self._input.is_closing():
            self._input.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _read(self) -> None:
        try:
            while length := _LENGTH.search(await self._output.readuntil(b"\r\n\r\n")):
                self._take(json.loads(await self._output.readexactly(int(length[1]))))
        except Exception:
            log.exception("%s sent a message that cannot be read", self._name)
        self._tree.kill()  # Or some request would never be answered.

    def _take(self, message: Json) -> None:
        if "method" in message:
            handler = self._handlers.get(message["method"])
            result = handler(message["params"]) if handler else None
            if "id" in message:
                self._send(id=message["id"], result=result)
        elif (answer := self._answers.get(message["id"])) and not answer.done():
            answer.set_result(message)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport, self._tree = transport, ProcessTree(transport.get_pid())
        self._input = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        self._reading = asyncio.create_task(self._read())

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert not isinstance(data, str)
        if fd == 1:
            self._output.feed_data(data)
        else:
            self._last_words = bytes(data)

    def process_exited(self) -> None:
        self._reading.cancel()
        self._tree.kill()
        self._tree.close()
        self._transport.close()
        self.exited.set_result(None)
