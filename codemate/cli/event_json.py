"""The JSON of `--output-format stream-json`. Scripts rely on it: add fields, and rename none."""

from codemate.engine import events as turn
from codemate.models.chat import Usage


def event_json(event: turn.Event) -> dict[str, object] | None:
    """None for the events that only a screen can use."""
    match event:
        case turn.Text(text):
            return {"type": "text", "text": text}
        case turn.Reasoning(text):
            return {"type": "reasoning", "text": text}
        case turn.Retry(reason, seconds, retracted):
            return {"type": "retry", "reason": reason, "seconds": seconds, "retracted": retracted}
        case turn.Notice(text, level):
            return {"type": "notice", "text": text, "level": level}
        case turn.Sources(passages):
            return {"type": "sources", "sources": [passage.to_json() for passage in passages]}
        case turn.DoubtfulCitations(reasons):
            return {"type": "doubtful_citations", "reasons": dict(reasons)}
        case turn.MemoriesUsed(memories):
            return {"type": "memories", "memories": [memory.id for memory in memories]}
        case turn.MemoryChanged(change):
            return {"type": "memory_changed", **change.to_json()}
        case turn.ToolStarted(call):
            return {
                "type": "tool_call",
                "id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }
        case turn.ToolOutput(call_id, text):
            return {"type": "tool_output", "id": call_id, "text": text}
        case turn.ToolFinished(call_id, result):
            failed = result.failed or result.declined
            return {"type": "tool_result", "id": call_id, "text": result.text, "failed": failed}
        case turn.FollowUps(prompts):
            return {"type": "follow_ups", "prompts": list(prompts)}
    return None


def usage_json(usage: Usage) -> dict[str, object]:
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost": usage.cost,
    }
