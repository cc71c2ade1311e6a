"""The built-in chat model: any instruction model, run by transformers in the worker process."""

import asyncio
import json
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import asdict, dataclass
from typing import Any

from codemate.errors import CodemateError
from codemate.models.chat import (
    RETRACTION,
    SMALL_PARAMETERS,
    Loading,
    ModelEvent,
    ModelInfo,
    RefusedRequestError,
    Reply,
    Retrying,
    TextDelta,
    Usage,
)
from codemate.models.litellm.wire import to_wire
from codemate.models.local.download import cached_folder
from codemate.models.local.offers import KNOWN_MODELS, SMALL
from codemate.models.local.template import CALL_TAG, template_takes_tools
from codemate.models.local.weights import weight_bytes
from codemate.models.local.worker import (
    ModelWorker,
    has_local_extra,
    model_source,
    require_local_extra,
)
from codemate.models.messages import Message, ToolSpec
from codemate.models.text_tool_calls import tagged_tool_calls
from codemate.models.thinking import ThinkingSplitter
from codemate.runtime.threads import Mailbox
from codemate.runtime.worker import Report
from codemate.translation import phrase, recognised

# A CPU takes too long to read more.
_SMALL_WINDOW = 4_096
_WINDOW = 16_384
_SMALL_REPLY = 400
_REPLY = 4_096

log = logging.getLogger(__name__)


def source_of(name: str) -> str:
    """The hub id or the folder that `builtin` or `builtin/...` stands for."""
    return model_source(name.partition("/")[2] or SMALL.source)


@dataclass(frozen=True)
class _Facts:
    """What a model's files say of it."""

    window: int
    parameters: int
    takes_tools: bool


class BuiltinModel:
    """A chat model that runs on this machine, in a worker process."""

    def __init__(self, name: str, window: int = 0) -> None:
        self.name = name
        self.worker = ModelWorker("chat", source_of(name))
        self._window = window
        self._info: ModelInfo | None = None

    async def describe(self) -> ModelInfo:
        """Does not wait for the model to load, so that `stream` can show the progress."""
        if self._info:
            return self._info
        if has_local_extra() and self.worker.pid is None:
            self.worker.submit({}, lambda report: log.debug("%s: %s", self.name, report))
        known = await asyncio.to_thread(_facts_of, source_of(self.name))
        facts = known or _Facts(self._window or _SMALL_WINDOW, 0, takes_tools=False)
        small = facts.parameters < SMALL_PARAMETERS
        window = min(self._window or (_SMALL_WINDOW if small else _WINDOW), facts.window)
        info = ModelInfo(self.name, window, facts.takes_tools, small=small, weak=True, slow=True)
        self._info = info if known else None
        return info

    async def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        max_tokens: int = 0,
        conversation: str = "",
    ) -> AsyncGenerator[ModelEvent, None]:
        require_local_extra("The built-in model")
        info = await self.describe()
        tools = tools if info.takes_tools else ()
        job = {
            "messages": to_wire(messages, tools=bool(tools), images=False),
            "tools": [{"type": "function", "function": asdict(tool)} for tool in tools],
            # A small model loops without it, but code and tool calls must repeat themselves.
            "penalises_repeats": info.small and not tools,
            "max_tokens": max_tokens or (_SMALL_REPLY if info.small else _REPLY),
        }
        for is_last_try in (False, True):
            try:
                async with aclosing(self._generate(job, tools)) as events:
                    async for event in events:
                        yield event
                return
            except ChildProcessError as death:
                cause = f"The built-in model's process stopped ({death})."
                if is_last_try:
                    fix = "Free some memory, or choose another model with /model."
                    raise CodemateError(cause, fix) from death
                yield Retrying(cause, 0)

    async def close(self) -> None:
        await asyncio.to_thread(self.worker.close)

    async def _generate(
        self, job: dict[str, Any], tools: Sequence[ToolSpec]
    ) -> AsyncGenerator[ModelEvent, None]:
        reports: Mailbox[Report] = Mailbox()
        answer, shown = ThinkingSplitter(), 0
        cancel = self.worker.submit(job, reports.put)
        try:
            while "result" not in (report := await reports.get()):
                _raise_failure(report)
                if "status" in report:
                    yield Loading(_status(report["status"]))
                for event in answer.feed(report.get("text", "")):
                    if not isinstance(event, TextDelta):
                        shown = 0 if event is RETRACTION else shown
                        yield event
                    elif new := (_before_calls(answer.text) if tools else answer.text)[shown:]:
                        shown += len(new)
                        yield TextDelta(new)
                    elif CALL_TAG in answer.text:
                        yield Loading(phrase("Writing a tool call"))
        finally:
            cancel()
        result = report["result"]
        if window := result.get("exceeded_window"):
            cause = "The prompt is longer than the model's window."
            raise RefusedRequestError(
                cause, "Send less, or start afresh with /clear.", "length", window
            )
        for event in answer.finish():
            if not isinstance(event, TextDelta):
                shown = 0 if event is RETRACTION else shown
                yield event
        calls = tagged_tool_calls(answer.text, tools) if tools and CALL_TAG in answer.text else ()
        text = _before_calls(answer.text) if calls else answer.text
        if text[shown:]:
            yield TextDelta(text[shown:])
        message = Message(
            "assistant", text, tool_calls=calls, reasoning=answer.reasoning, model=self.name
        )
        usage = Usage(result["input"], result["output"], cached_tokens=result["cached"])
        yield Reply(message, usage, result["cut_off"])


def _before_calls(text: str) -> str:
    """The part of a reply that is for the user. An end that may become a call is left out too."""
    text = text.partition(CALL_TAG)[0]
    start = text.rfind("<")
    return (text[:start] if start >= 0 and CALL_TAG.startswith(text[start:]) else text).rstrip()


def _status(text: str) -> str:
    return recognised(
        text,
        "Looking up {name}",
        "Downloading {name}: {done} of {total} MB",
        "Downloading {name}",
        "Loading {name}",
    )


def _raise_failure(report: Report) -> None:
    if "died" in report:
        raise ChildProcessError(report["died"])
    if "error" in report:
        raise CodemateError(
            recognised(report["error"], "Could not download {name}: {reason}."),
            recognised(
                report["fix"],
                "Check the name, the network and the disk. "
                "HF_ENDPOINT selects a mirror of the hub.",
            ),
        )


def _facts_of(source: str) -> _Facts | None:
    """None for a model that is neither on disk nor one of ours."""
    # Published weights take two bytes each.
    if known := next((model for model in KNOWN_MODELS if model.source == source), None):
        return _Facts(known.window, known.download // 2, known.takes_tools)
    if (folder := cached_folder(source)) is None:
        return None
    try:
        config = json.loads((folder / "config.json").read_bytes())
        window = int(config.get("text_config", config)["max_position_embeddings"])
        return _Facts(window, weight_bytes(folder) // 2, template_takes_tools(folder))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        log.info("Could not measure %s: %r", source, error)  # Loading it gives the full story.
        return None
