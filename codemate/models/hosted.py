"""A chat model behind litellm."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import asdict

from codemate.errors import CodemateError
from codemate.models.chat import DEFAULT_WINDOW, ModelEvent, ModelInfo, Reply, TextDelta, Usage
from codemate.models.gateway import load_litellm
from codemate.models.messages import Message, ToolCall, ToolSpec
from codemate.models.wire import to_wire
from codemate.workspace.secrets import redact
from codemate.workspace.settings.model import ModelSettings


class HostedModel:
    def __init__(self, name: str, settings: ModelSettings) -> None:
        self.name = name
        self._settings = settings

    async def describe(self) -> ModelInfo:
        await asyncio.to_thread(load_litellm)
        return ModelInfo(self.name, self._settings.context_window or DEFAULT_WINDOW)

    async def stream(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), max_tokens: int = 0
    ) -> AsyncGenerator[ModelEvent, None]:
        litellm = await asyncio.to_thread(load_litellm)
        chunks = []
        try:
            response = await litellm.acompletion(
                model=self.name,
                messages=to_wire(messages),
                tools=[{"type": "function", "function": asdict(tool)} for tool in tools] or None,
                max_tokens=max_tokens or None,
                api_base=self._settings.api_base or None,
                stream=True,
                stream_options={"include_usage": True},
            )
            async for chunk in response:
                chunks.append(chunk)
                if chunk.choices and chunk.choices[0].delta.content:
                    yield TextDelta(chunk.choices[0].delta.content)
        except Exception as error:  # litellm's errors share no narrower base.
            raise CodemateError(
                redact(f"{self.name} failed: {error}"), "Check the model's name, key and endpoint."
            ) from error
        whole = litellm.stream_chunk_builder(chunks)
        answer = whole.choices[0].message
        calls = tuple(
            ToolCall(call.id, call.function.name, call.function.arguments)
            for call in answer.tool_calls or ()
        )
        yield Reply(
            Message("assistant", answer.content or "", tool_calls=calls, model=self.name),
            Usage(whole.usage.prompt_tokens, whole.usage.completion_tokens, None),
            cut_off=whole.choices[0].finish_reason == "length",
        )

    async def close(self) -> None:
        """litellm owns the connections."""
