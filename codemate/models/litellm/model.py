"""A chat model behind litellm: a provider's, Ollama's, or any OpenAI-compatible server's."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from codemate.errors import CodemateError
from codemate.models.chat import (
    DEFAULT_WINDOW,
    RETRACTION,
    SMALL_PARAMETERS,
    WEAK_PARAMETERS,
    ModelEvent,
    ModelInfo,
    Retrying,
)
from codemate.models.litellm import worker
from codemate.models.litellm.errors import (
    StalledError,
    TransientError,
    UnusualRequestError,
    diagnose,
    plan_retry,
)
from codemate.models.litellm.request import ChatRequest, Quirks
from codemate.models.litellm.stream import send
from codemate.models.messages import Message, ToolSpec
from codemate.models.providers.catalog import ModelMetadata, listed_metadata, parameters_in_name
from codemate.models.providers.endpoint import Endpoint, check_ready, connect
from codemate.models.providers.registry import OLLAMA
from codemate.models.providers.servers import UnreachableError, can_be_asked, served_metadata
from codemate.runtime.threads import Mailbox
from codemate.settings.schema import Settings, SettingsSource, current

log = logging.getLogger(__name__)


class _NewQuirksError(Exception):
    """A try has shown a rule of the server's, by which the request is worth sending again."""

    def __init__(self, quirks: Quirks, event: Retrying | None) -> None:
        self.quirks = quirks
        self.event = event


class LiteLLMModel:
    """A model that litellm talks to. Without a `key` just pasted, one is looked up at first use."""

    def __init__(self, name: str, settings: SettingsSource, key: str = "") -> None:
        self.name = name
        self._settings = settings
        self._key = key
        self._known: tuple[Endpoint, ModelMetadata] | None = None
        self._quirks = Quirks()
        self._reasons_unopened = False  # Its last reply had a closing tag and no opening one.

    @property
    def settings(self) -> Settings:
        return current(self._settings)

    async def describe(self) -> ModelInfo:
        """Starts loading litellm without waiting for it. Never fails: `stream` reports errors."""
        try:
            _, metadata = await self._look_up()
        except CodemateError as error:
            log.info("Could not describe %s: %s", self.name, error)
            metadata = ModelMetadata()
        return self._info(metadata)

    async def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        max_tokens: int = 0,
        conversation: str = "",
    ) -> AsyncGenerator[ModelEvent, None]:
        timeout, failures = self.settings.stall_timeout, 0
        while True:
            request = await self._request(messages, tools, max_tokens, conversation)
            try:
                async with aclosing(self._try(request, timeout)) as events:
                    async for event in events:
                        yield event
                return
            except TransientError as failure:
                failures += 1
                retry = plan_retry(failure, failures, self.settings.max_retries)
                if isinstance(failure, StalledError):
                    timeout += self.settings.stall_timeout
                yield retry
                await asyncio.sleep(retry.seconds)
            except _NewQuirksError as learned:
                log.info("%s: sending again with %s", self.name, learned.quirks)
                self._quirks = learned.quirks
                if learned.event:
                    yield learned.event
            except CodemateError:
                self._known = None  # The user may now pull the model, or change the server.
                raise

    async def close(self) -> None:
        """The worker owns the connections."""

    async def _request(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        max_tokens: int,
        conversation: str,
    ) -> ChatRequest:
        endpoint, metadata = await self._look_up()
        info, effort = self._info(metadata), self.settings.reasoning_effort
        return ChatRequest(
            endpoint,
            metadata,
            info,
            self._quirks,
            messages,
            tools,
            max_tokens,
            effort,
            conversation,
        )

    async def _try(self, request: ChatRequest, timeout: float) -> AsyncGenerator[ModelEvent, None]:
        endpoint, messages = request.endpoint, request.messages
        events: Mailbox[ModelEvent | None] = Mailbox()
        log.debug("%s: %d messages to %s", self.name, len(messages), endpoint.label)
        work = partial(send, request, timeout, self._reasons_unopened)
        sending = worker.submit(work, endpoint, events.put)
        sending.add_done_callback(lambda _: events.put(None))
        try:
            while (event := await events.get()) is not None:
                yield event
        finally:
            sending.cancel()
        if error := sending.exception():
            images = any(message.images for message in messages)
            failure = diagnose(error, endpoint, tools=bool(request.tools), images=images)
            if isinstance(failure, UnusualRequestError) and (
                adjusted := request.adjusted_to(failure.details)
            ):
                quirks, news = adjusted
                raise _NewQuirksError(quirks, Retrying(news, 0) if news else None)
            raise failure
        received = sending.result()
        reply, served = received.reply, received.served
        self._reasons_unopened = received.reasons_unopened
        if served and endpoint.provider.id == "azure" and request.metadata.input_price is None:
            # Only a reply says which model is behind a deployment's name.
            self._known = endpoint, listed_metadata(f"azure/{served}")
        if request.needed_room(reply):
            raise _NewQuirksError(replace(request.quirks, needs_room_to_reason=True), RETRACTION)
        yield reply

    def _info(self, metadata: ModelMetadata) -> ModelInfo:
        """A model is assumed to take tools and images until something says otherwise."""
        size = metadata.parameters or parameters_in_name(self.name)
        return ModelInfo(
            self.name,
            self.settings.context_window or metadata.window or DEFAULT_WINDOW,
            takes_tools=metadata.takes_tools is not False,
            takes_images=metadata.takes_images is not False,
            small=metadata.parameters is not None and metadata.parameters < SMALL_PARAMETERS,
            weak=size is not None and size < WEAK_PARAMETERS,
        )

    async def _look_up(self) -> tuple[Endpoint, ModelMetadata]:
        return self._known or await asyncio.to_thread(self._find_out)

    def _find_out(self) -> tuple[Endpoint, ModelMetadata]:
        check_ready(endpoint := connect(self.name, self.settings, self._key))
        worker.start(self.settings)
        listed = served = ModelMetadata()
        if endpoint.provider.id != OLLAMA:
            listed = worker.fetch(partial(listed_metadata, endpoint.model))
        try:
            if can_be_asked(endpoint):
                served = worker.fetch(partial(served_metadata, endpoint))
        except UnreachableError as error:
            log.info("%s", error.cause)
            if endpoint.is_local:  # It may be up next time, and asking again costs nothing.
                return endpoint, listed
        self._known = endpoint, served | listed
        return self._known
