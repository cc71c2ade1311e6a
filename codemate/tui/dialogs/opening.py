"""Opens each dialog over the chat, and acts on its result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from codemate.assistant.completion import needs_no_argument
from codemate.engine.events import Choice, Choices, Draft, Notice, Open
from codemate.errors import CodemateError
from codemate.retrieval.passage import Passage
from codemate.tui import outside
from codemate.tui.menu import Item
from codemate.tui.themes import THEMES
from codemate.tui.transcript.writer import Writer

if TYPE_CHECKING:
    from codemate.tui.chat import Chat

Pick = str | Draft | Choice  # An action to run, text for the prompt, or a message to send.


async def view(chat: "Chat", wanted: Open, writer: Writer) -> None:
    if wanted.view == "memory":
        await chat.panes.open_memory()
    elif wanted.view == "model":
        models(chat)
    elif wanted.path:
        try:
            outside.edit_file(chat.app, wanted.path)
        except CodemateError as error:
            writer.write(Notice(f"{error} {wanted.fallback}", "warning"))


def models(chat: "Chat") -> None:
    from codemate.tui.models.picker import ModelPicker

    chat.app.push_screen(ModelPicker(chat.assistant), lambda _: chat.status.update())


def sources(chat: "Chat", first: Passage | None = None) -> None:
    from codemate.tui.dialogs.preview import Preview

    if passages := chat.transcript.sources(first):
        position = passages.index(first) if first else 0
        chat.app.push_screen(Preview(chat.session.project.root, passages, position))
    else:
        chat.status.flash("No sources yet. Ask with @workspace to get some.")


def choices(chat: "Chat", offered: Choices) -> None:
    _pick(chat, offered.title, [(Item(one.label, one.detail), one) for one in offered.choices])


def history(chat: "Chat") -> None:
    prompts = reversed(chat.composer.recall.prompts)
    _pick(chat, "Earlier prompts", [(Item(prompt[:2_000]), Draft(prompt)) for prompt in prompts])


def palette(chat: "Chat") -> None:
    """Everything that the user can do, in one list."""
    assistant = chat.assistant
    entries: list[tuple[Item, Pick]] = [
        (Item(key.description, note=key.label), name) for name, key in chat.keys.items()
    ]
    for name, command in assistant.commands.items():
        item = Item(f"/{name} {command.arguments}".strip(), command.description)
        pick = Choice("", "", f"/{name}") if needs_no_argument(command) else Draft(f"/{name} ")
        entries.append((item, pick))
    for name, agent in assistant.registry.agents.items():
        entries.append((Item(f"@{name}", agent.description), Draft(f"@{name} ")))
        for verb, description in agent.commands.items():
            entries.append((Item(f"@{name} /{verb}", description), Draft(f"@{name} /{verb} ")))
    entries += [(Item(f"Use the {name} theme"), f"use_theme('{name}')") for name in THEMES]
    _pick(chat, "Keys, commands and agents", entries)


def _pick(chat: "Chat", title: str, entries: Sequence[tuple[Item, Pick]]) -> None:
    from codemate.tui.dialogs.picker import Picker

    def picked(position: int | None) -> None:
        match None if position is None else entries[position][1]:
            case Choice(send=message):
                chat.turns.send(message)
            case Draft(text):
                chat.composer.offer(text)
            case str(action):
                chat.call_later(chat.perform, action)

    chat.app.push_screen(Picker(title, [item for item, _ in entries]), picked)
