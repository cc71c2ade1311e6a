"""Talks to one running language server, in the project's file names and offsets into their text."""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from codemate.tools.lsp.languages import ServedLanguage, Server
from codemate.tools.lsp.problems import Problem
from codemate.tools.lsp.rpc import Json, RpcProcess, ServerError
from codemate.tools.lsp.users import OutlineEntry

# The protocol's numbers for a severity, kinds of symbol, and changes to a file.
_ERROR = 1
_FUNCTIONS = {6: "method", 9: "constructor", 12: "function"}
_CREATED, _CHANGED, _DELETED = 1, 2, 3

_LINE_END = re.compile(r"\r\n?|\n")
_UTF16 = "utf-16-le"  # Every server has to count columns so, unless it is offered another way.
_CAPABILITIES = {
    "workspace": {
        "configuration": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True, "relativePatternSupport": True},
    },
    "textDocument": {
        "diagnostic": {},
        "publishDiagnostics": {"versionSupport": True},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    },
    "experimental": {"serverStatusNotification": True},
}


class LspConnection:
    """Puts questions to a server's `process` about the files that it is shown."""

    def __init__(self, root: Path, language: ServedLanguage, server: Server, program: str) -> None:
        self.root, self.language, self.server, self.program = root, language, server, program
        self.texts: dict[str, str] = {}  # The open files.
        self._versions: dict[str, int] = {}
        self._counter = count(1)
        self._pushed: dict[str, list[Json]] = {}
        self._heard, self._loaded = asyncio.Event(), asyncio.Event()
        self.process = RpcProcess(
            server.name,
            {
                "workspace/configuration": self._settings,
                "textDocument/publishDiagnostics": self._take,
                "experimental/serverStatus": self._note_status,
            },
        )

    @property
    def has_ended(self) -> bool:
        return self.process.exited.done()

    async def initialize(self) -> None:
        await self.process.ask(
            "initialize",
            processId=None,
            capabilities=_CAPABILITIES,
            rootUri=self.root.as_uri(),
            workspaceFolders=[{"uri": self.root.as_uri(), "name": self.root.name}],
            initializationOptions=self.server.options,
        )
        self.process.tell("initialized")

    async def close(self) -> None:
        await self.process.close()

    # What it is told

    def show(self, texts: Mapping[str, str]) -> None:
        """Have it take these texts for these files, and the disk for all others."""
        tell = self.process.tell
        # One that pushes is sure to speak only of a file that has just been opened.
        reopens = self.server.diagnostics == "push" and texts != self.texts
        for name in [name for name in self.texts if reopens or name not in texts]:
            tell("textDocument/didClose", textDocument=self._document(name))
            del self.texts[name]
        for name, text in texts.items():
            if self.texts.get(name) == text:
                continue
            version = next(self._counter)
            document = self._document(name) | {"version": version}
            if name in self.texts:
                changes = [{"text": text}]
                tell("textDocument/didChange", textDocument=document, contentChanges=changes)
            else:
                kind = self.language.files[os.path.splitext(name)[1]]
                document |= {"languageId": kind, "text": text}
                tell("textDocument/didOpen", textDocument=document)
            self.texts[name], self._versions[name] = text, version
            self._pushed.pop(name, None)

    def files_changed(self, before: Mapping[str, object], after: Mapping[str, object]) -> None:
        """Tell it how the disk has changed, given the version of each file then and now."""
        changes = dict.fromkeys(before.keys() - after.keys(), _DELETED)
        for name, _ in after.items() - before.items():
            changes[name] = _CHANGED if name in before else _CREATED
        if events := [self._document(name) | {"type": kind} for name, kind in changes.items()]:
            self.process.tell("workspace/didChangeWatchedFiles", changes=events)

    # What it is asked

    async def problems(self) -> list[Problem]:
        """The errors in the open files."""
        ways = {"pull": self._pull, "push": self._wait_for_push, "tsserver": self._ask_tsserver}
        found = await asyncio.gather(*map(ways[self.server.diagnostics], self.texts))
        problems = []
        for name, diagnostics in zip(self.texts, found, strict=True):
            lines = _LINE_END.split(self.texts[name]) if diagnostics else []
            for one in diagnostics:
                if one.get("severity") in (None, _ERROR):
                    row = min(one["range"]["start"]["line"], len(lines) - 1)
                    code, source_line = str(one.get("code") or ""), lines[row].strip()
                    problems.append(Problem(name, row + 1, code, one["message"], source_line))
        return problems

    async def definitions(self, name: str) -> list[OutlineEntry]:
        return [
            OutlineEntry(
                one["name"],
                one["selectionRange"]["start"]["line"],
                range(one["range"]["start"]["line"], one["range"]["end"]["line"] + 1),
                one["kind"] in _FUNCTIONS,
            )
            for one in _flattened(await self._ask_about(name, "documentSymbol"))
        ]

    async def uses(self, name: str, symbol: str, lines: range) -> set[tuple[str, int]]:
        """The files and line numbers that refer to the `symbol` defined within those `lines`."""
        symbols = await self._ask_about(name, "documentSymbol") if name in self.texts else None
        for one in _flattened(symbols):
            start = one["selectionRange"]["start"]
            if one["name"].rpartition(".")[2] == symbol and start["line"] in lines:
                context = {"includeDeclaration": False}
                found = await self._ask_about(name, "references", position=start, context=context)
                return {
                    (self._name(place["uri"]), place["range"]["start"]["line"] + 1)
                    for place in found or ()
                }
        return set()

    async def defining_files(self, name: str, offset: int) -> set[str]:
        """Where that which is named there is defined."""
        found = await self._ask_about(name, "definition", position=self._position(name, offset))
        places = [found] if isinstance(found, dict) else found or []
        return {self._name(place["uri"]) for place in places}

    async def rename(self, name: str, offset: int, new: str) -> dict[str, list[Json]]:
        """By file, the edits that would rename what is named there."""
        if self.server.diagnostics == "push":
            await self.problems()  # Until then it has not read every open file.
        position = self._position(name, offset)
        answer = await self._ask_about(name, "rename", position=position, newName=new) or {}
        changes = answer.get("changes") or {}
        for change in answer.get("documentChanges") or ():
            if "edits" not in change:
                raise ServerError("That would move a file.", "Move it, and edit what imports it.")
            changes[change["textDocument"]["uri"]] = change["edits"]
        return {self._name(uri): edits for uri, edits in changes.items()}

    def offsets(self, name: str, edits: Iterable[Json]) -> set[tuple[int, int, str]]:
        """Where in an open file's text each edit starts and ends, and what it puts there."""
        text = self.texts[name]
        lines = _LINE_END.split(text)
        starts = [0, *(end.end() for end in _LINE_END.finditer(text))]

        def offset(position: Json) -> int:
            if (row := position["line"]) >= len(lines):
                return len(text)
            before = lines[row].encode(_UTF16)[: 2 * position["character"]]
            return int(starts[row]) + len(before.decode(_UTF16, "ignore"))

        return {
            (offset(one["range"]["start"]), offset(one["range"]["end"]), one["newText"])
            for one in edits
        }

    async def _pull(self, name: str) -> list[Json]:
        return list((await self._ask_about(name, "diagnostic"))["items"] or ())

    async def _wait_for_push(self, name: str) -> list[Json]:
        """Silence about a file does not mean that it is clean."""
        while name not in self._pushed:
            self._heard.clear()
            await self.process.while_alive(asyncio.ensure_future(self._heard.wait()))
        return self._pushed[name]

    async def _ask_tsserver(self, name: str) -> list[Json]:
        """The server in front of it pushes errors in rounds, and never says which is the last."""
        found = []
        for kind in ("syntactic", "semantic"):
            answer = await self.process.ask(
                "workspace/executeCommand",
                command="typescript.tsserverRequest",
                arguments=[f"{kind}DiagnosticsSync", {"file": self._document(name)["uri"]}],
            )
            for one in answer["body"]:
                place = {"start": {"line": one["start"]["line"] - 1}}
                found.append({"range": place, "message": one["text"], "code": one["code"]})
        return found

    async def _ask_about(self, name: str, what: str, **params: object) -> Any:
        if self.server.loads:
            await self.process.while_alive(asyncio.ensure_future(self._loaded.wait()))
        document = self._document(name)
        return await self.process.ask(f"textDocument/{what}", textDocument=document, **params)

    def _document(self, name: str) -> Json:
        return {"uri": (self.root / name).as_uri()}

    def _name(self, uri: str) -> str:
        _, host, name, *_ = urlsplit(uri)
        name = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(name))  # A drive, on Windows.
        path = Path(f"//{host}{name}" if host else name)
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def _position(self, name: str, offset: int) -> Json:
        lines = _LINE_END.split(self.texts[name][:offset])
        return {"line": len(lines) - 1, "character": len(lines[-1].encode(_UTF16)) // 2}

    # What it says

    def _settings(self, asked: Json) -> list[object]:
        return [self.server.settings.get(item.get("section") or "") for item in asked["items"]]

    def _take(self, sent: Json) -> None:
        name = self._name(sent["uri"])
        if sent.get("version") == self._versions.get(name, 0):
            self._pushed[name] = sent["diagnostics"]
            self._heard.set()

    def _note_status(self, status: Json) -> None:
        if status["quiescent"]:
            self._loaded.set()


def _flattened(symbols: Iterable[Json] | None) -> Iterator[Json]:
    for symbol in symbols or ():
        if "selectionRange" in symbol:  # The older, flat kind has none.
            yield symbol
            yield from _flattened(symbol.get("children"))
