"""`codemate -p`: one turn with no interface."""

import asyncio
import json

import click

from codemate.assistant.opening import Options, open_assistant
from codemate.engine.events import Done, MemoriesUsed, MemoryChanged, Notice, Sources, Text


def run_once(options: Options, text: str, output_format: str) -> int:
    """Returns the exit status."""
    return asyncio.run(_run(options, text, output_format))


async def _run(options: Options, typed: str, output_format: str) -> int:
    assistant = open_assistant(options)
    events = [event async for event in assistant.send(typed)]
    await assistant.close()
    answer = "".join(event.text for event in events if isinstance(event, Text))
    sources = [p for event in events if isinstance(event, Sources) for p in event.passages]
    memories = [m.id for event in events if isinstance(event, MemoriesUsed) for m in event.memories]
    for event in events:
        if isinstance(event, Notice | MemoryChanged):
            click.echo(
                event.text if isinstance(event, Notice) else event.change.describe(), err=True
            )
    if output_format == "text":
        click.echo("\n".join([answer, *(passage.location for passage in sources)]))
    else:
        places = [passage.to_json() for passage in sources]
        click.echo(json.dumps({"answer": answer, "sources": places, "memories": memories}))
    return int(any(isinstance(event, Done) and event.outcome == "failed" for event in events))
