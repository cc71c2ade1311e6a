"""Converts stored messages to litellm's format."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from codemate.models.litellm.repair import repaired
from codemate.models.messages import Message, ToolSpec

Wire = dict[str, Any]

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_DEEPEST_ALTERNATIVE = 3  # A schema may refer to itself.


def to_wire(
    messages: Sequence[Message],
    model: str = "",
    *,
    tools: bool = True,
    images: bool = True,
    cache: bool = False,
    always_reasons: bool = False,
    mistral: bool = False,
) -> list[Wire]:
    """Any history as a request that `model` accepts, whoever wrote it and however it ended.

    Without `tools`, calls and results become plain text. `cache` adds Anthropic's markers. A model
    that `always_reasons`, as DeepSeek's do, refuses a reply of its own that has no reasoning.
    `mistral` marks one of Mistral's models whose name does not tell.
    """
    mistral = mistral or bool(re.search(r"[a-z](stral|xtral)", model.lower()))
    history = repaired(messages, model, tools=tools, images=images, mistral=mistral)
    wire = [_convert(message) for message in history]
    for message in wire:
        if mistral:
            message.pop("reasoning_content", None)
        if always_reasons and message["role"] == "assistant":
            message.setdefault("reasoning_content", " ")
        # Marked or not, a message keeps one shape, so that later requests repeat it exactly.
        if cache and message["role"] != "assistant" and isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
    for position in _cache_points(wire) if cache else ():
        wire[position]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    return wire


def _convert(message: Message) -> Wire:
    wire: Wire = {"role": message.role, "content": message.text}
    if message.images:
        wire["content"] = [{"type": "text", "text": message.text}] if message.text else []
        for image in message.images:
            url = f"data:{image.media_type};base64,{image.base64}"
            wire["content"].append({"type": "image_url", "image_url": {"url": url}})
    if message.role == "tool":
        wire["tool_call_id"] = message.tool_call_id
    state = deepcopy(message.provider_state)  # litellm changes what it is given.
    call_state = state.pop("calls", {})
    if message.tool_calls:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                **call_state.get(call.id, {}),
            }
            for call in message.tool_calls
        ]
    return state | wire


def _cache_points(wire: list[Wire]) -> set[int]:
    """The instructions, the end of the previous request, and the end of this one.

    Anthropic looks back only 20 blocks from a marker, and one reply's calls can add more.
    """
    roles = [message["role"] for message in wire]
    last_reply = max((at for at, role in enumerate(roles) if role == "assistant"), default=0)
    points = {0 if roles[:1] == ["system"] else -1, last_reply - 1, len(wire) - 1}
    return {point for point in points if point >= 0 and roles[point] != "assistant"}


def tool_to_wire(tool: ToolSpec) -> Wire:
    """A tool's definition, with a schema that providers accept. The tool still checks its calls."""
    schema = _with_item_types(_flattened(tool.parameters, tool.parameters))
    function = {"name": tool.name, "description": tool.description, "parameters": schema}
    return {"type": "function", "function": function}


def _flattened(schema: Wire, root: Wire, depth: int = 0) -> Wire:
    """OpenAI and Anthropic take only a plain object at the top, so alternatives are merged."""
    flat = {k: v for k, v in schema.items() if k not in (*_COMBINATORS, "$ref", "enum", "not")}
    properties, required = dict(flat.get("properties") or {}), list(flat.get("required") or ())
    groups = {word: schema.get(word) for word in _COMBINATORS} | {"$ref": _referred(schema, root)}
    for word, group in groups.items():
        if not isinstance(group, list) or depth > _DEEPEST_ALTERNATIVE:
            continue
        branches = [_flattened(one, root, depth + 1) for one in group if isinstance(one, dict)]
        for name in dict.fromkeys(name for branch in branches for name in branch["properties"]):
            shapes = [one["properties"][name] for one in branches if name in one["properties"]]
            distinct = [shape for at, shape in enumerate(shapes) if shape not in shapes[:at]]
            properties.setdefault(name, {"anyOf": distinct} if distinct[1:] else distinct[0])
        needs = [branch.get("required", []) for branch in branches]
        among = all if word in ("anyOf", "oneOf") else any
        required += [name for one in needs for name in one if among(name in n for n in needs)]
    flat |= {"type": "object", "properties": properties}
    return flat | {"required": list(dict.fromkeys(required))} if required else flat


def _referred(schema: Wire, root: Wire) -> list[Any]:
    target: Any = root if "$ref" in schema else None
    for step in str(schema.get("$ref")).split("/")[1:]:
        target = target.get(step) if isinstance(target, dict) else None
    return [target]


def _with_item_types(schema: Any) -> Any:
    """OpenAI refuses an array that does not say what it holds."""
    if isinstance(schema, list):
        return [_with_item_types(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {word: _with_item_types(part) for word, part in schema.items()}
    kind = schema.get("type")
    is_array = "array" in kind if isinstance(kind, list) else kind == "array"
    return {"items": {}} | schema if is_array else schema
