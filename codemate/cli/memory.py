"""`codemate memory`: everything that the memory pane does, for scripts."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from codemate.cli.json_output import print_json
from codemate.cli.options import (
    Decorated,
    chosen_flags,
    chosen_folder,
    folder_option,
    open_chosen_project,
    trusts_for_this_run,
)
from codemate.errors import CodemateError
from codemate.memory import tidy as tidying
from codemate.memory.display import details, summary
from codemate.memory.memories import Memories
from codemate.memory.record import Change, Memory, Scope
from codemate.memory.review.request import unexamined, unreviewed
from codemate.memory.transfer import assistants, checkouts, files
from codemate.workspace.text import MAX_FILE_BYTES, decode_text, printable, split_lines

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
id_argument = click.argument("memory_id", metavar="ID")


def scope_options(command: Decorated) -> Decorated:
    everywhere = click.option("--global", "is_global", is_flag=True, help="For every project.")
    here = click.option("--project", "is_project", is_flag=True, help="For this project only.")
    return everywhere(here(command))


class _Commands(click.Group):
    """The commands under `codemate memory`."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        super().add_command(folder_option(cmd), name)


@click.group(cls=_Commands)
@folder_option
def memory() -> None:
    """Add, list and manage memories. An ID may be shortened."""


@memory.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@scope_options
@json_option
def add(words: tuple[str, ...], *, is_global: bool, is_project: bool, as_json: bool) -> None:
    """Remember TEXT. With -, read one memory a line from standard input."""
    scope, memories = _scope(is_global, is_project), _open()
    texts = _piped_lines() if words == ("-",) else [" ".join(words)]
    _report((memories.add(text, scope) for text in texts), as_json)


@memory.command("list")
@click.option("--all", "everything", is_flag=True, help="Add other projects' and inactive ones.")
@click.option("--rejected", is_flag=True, help="List what learning proposed and did not store.")
@json_option
def list_memories(*, everything: bool, rejected: bool, as_json: bool) -> None:
    """List the active memories that apply here."""
    memories = _open()
    if rejected:
        _print(memories.rejected(), as_json)
        return
    listed = memories.listing(everywhere=everything)
    _print([found for found in listed if everything or found.applies], as_json)
    for found in listed:
        if found.withheld and not everything:
            _say(f"Withheld: {summary(found)}", aside=True)
    _fail_on(memories.problems(everywhere=everything))
    if not listed and not as_json:
        _say("Nothing is remembered yet. Try: codemate memory add TEXT", aside=True)
    if checkout := checkouts.find_related_checkout(memories):
        _say(f"{checkout.describe()} To copy them here: codemate memory adopt", aside=True)


@memory.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option(
    "-k", type=click.IntRange(1), default=10, metavar="N", help="How many; 10 by default."
)
@json_option
def recall(words: tuple[str, ...], k: int, *, as_json: bool) -> None:
    """List memories by their relevance to the request TEXT."""
    memories = _open()
    _print(memories.recall(" ".join(words), k, wait=True), as_json)
    for problem in memories.model_problems():
        _say(f"{problem} Memories were ranked without it.", aside=True)
    memories.close()
    _fail_on(memories.problems())


@memory.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--staged", is_flag=True, help="Check only what is staged, for a pre-commit hook.")
@click.option("--since", default="", metavar="BRANCH", help="Check all that is new since BRANCH.")
def check(paths: tuple[Path, ...], since: str, *, staged: bool) -> None:
    """Run the memories' checks on the lines that are not committed yet, or on all of each PATH."""
    from codemate.engine.checks.outside_turns import uncommitted, whole_files
    from codemate.engine.checks.violations import in_files, is_covered

    if paths and (since or staged):
        raise click.UsageError("Give a PATH, or --staged or --since, not both.")
    memories = _open()
    checks, problems = memories.checks()
    unreadable = memories.store.read()[1]
    for problem in problems if checks or problems or unreadable else ["No memory has a check."]:
        _say(problem, aside=True)
    wanted = partial(is_covered, checks)
    if paths:
        views = [whole_files(memories.project, [chosen_folder() / one for one in paths], wanted)]
    else:
        views = uncommitted(memories.project, wanted, since=since, staged=staged)
    first, *others = (in_files(checks, contents) for contents in views)
    found = [one for one in first if all(one in other for other in others)]
    for one in found:
        _say(f"{one.path}:{one.line}: {' '.join(one.memory.text.split())}")
    _fail_on(unreadable)
    if found:
        sys.exit(1)


@memory.command()
@id_argument
@json_option
def show(memory_id: str, *, as_json: bool) -> None:
    """Show all that is known of one memory."""
    memories = _open()
    listed = {found.id: found for found in memories.listing(everywhere=True)}
    found = listed[memories.find(memory_id).id]
    if as_json:
        print_json(found.to_json())
        return
    for label, value in (("Text", found.text), *details(found, listed)):
        _say(f"{label:<10} {value}")


@memory.command()
@id_argument
@click.argument("words", metavar="[TEXT]", nargs=-1)
@json_option
def edit(memory_id: str, words: tuple[str, ...], *, as_json: bool) -> None:
    """Change a memory's text: to TEXT, or in your editor."""
    memories = _open()
    text = " ".join(words) or click.edit(memories.find(memory_id).text)
    if text is None:
        _say("Nothing was changed.", aside=True)
    else:
        _report([memories.edit(memory_id, text)], as_json)


@memory.command()
@id_argument
@json_option
def forget(memory_id: str, *, as_json: bool) -> None:
    """Delete a memory. `restore` brings it back."""
    _report([_open().forget(memory_id)], as_json)


@memory.command()
@id_argument
@json_option
def restore(memory_id: str, *, as_json: bool) -> None:
    """Bring back a deleted, superseded or archived memory, or keep a proposed one."""
    _report([_open().restore(memory_id)], as_json)


@memory.command()
@id_argument
@json_option
def purge(memory_id: str, *, as_json: bool) -> None:
    """Remove a memory from its file, and its words from saved conversations, for good."""
    from codemate.assistant.learning.purging import purge_everywhere

    _report([purge_everywhere(_open(), memory_id)], as_json)


@memory.command()
@id_argument
@click.option("--off", is_flag=True, help="Unpin it.")
@json_option
def pin(memory_id: str, *, off: bool, as_json: bool) -> None:
    """Always send a memory, and never archive it."""
    _report([_open().pin(memory_id, pinned=not off)], as_json)


@memory.command("scope")
@id_argument
@scope_options
@json_option
def change_scope(memory_id: str, *, is_global: bool, is_project: bool, as_json: bool) -> None:
    """Move a memory to the other scope, or to the one given."""
    _report([_open().change_scope(memory_id, _scope(is_global, is_project))], as_json)


@memory.command()
@id_argument
@click.option("--off", is_flag=True, help="Take it back out.")
@json_option
def share(memory_id: str, *, off: bool, as_json: bool) -> None:
    """Move a memory to .codemate/memory.toml, for the team."""
    _report([_open().share(memory_id, shared=not off)], as_json)


@memory.command()
@id_argument
@click.option("--both", is_flag=True, help="Keep the other memory too.")
@json_option
def keep(memory_id: str, *, both: bool, as_json: bool) -> None:
    """Settle a possible conflict in favour of this memory."""
    _report([_open().settle(memory_id, keep_both=both)], as_json)


@memory.command()
@json_option
def tidy(*, as_json: bool) -> None:
    """Merge duplicates, resolve conflicts and archive what is long unused.

    With a model connected, it also reviews each memory that has had no review.
    """
    import asyncio

    memories = _open()
    changes = tidying.tidy(memories)
    _report(changes, as_json)
    try:
        changes += asyncio.run(_review_stored(memories, as_json))
    finally:
        memories.close()
    if outcome := tidying.tidy_outcome(memories, changed=bool(changes)):
        _say(outcome, aside=True)


@memory.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--yes", is_flag=True, help="Without FILE: do not ask first.")
@scope_options
@json_option
def import_memories(
    file: Path | None, *, yes: bool, is_global: bool, is_project: bool, as_json: bool
) -> None:
    """Read an export, or a Markdown list such as CLAUDE.md.

    Without FILE, show what Claude Code, Codex, Gemini CLI and Qwen Code remember, and import that.
    """
    scope, memories = _scope(is_global, is_project), _open()
    if file:
        _report(files.import_file(memories, file, scope), as_json)
        return
    found = [replace(one, scope=scope or one.scope) for one in assistants.find_foreign(memories)]
    _say(assistants.preview(memories, found) or assistants.NOTHING_FOREIGN, aside=True)
    if found and not yes and not sys.stdin.isatty():
        _say("\nNothing was imported. To import these, add --yes.", aside=True)
    elif found and (yes or click.confirm("\nImport these?", err=True)):
        _report(assistants.import_foreign(memories, found), as_json)


@memory.command()
def export() -> None:
    """Print the active global and project memories as JSON, for `import`."""
    memories = _open()
    _fail_on(memories.store.read()[1])
    active = [found for found in memories.listing() if found.status == "active" and not found.topic]
    print_json(files.export(active), indent=2)


@memory.command()
@json_option
def adopt(*, as_json: bool) -> None:
    """Copy the memories of an earlier copy or clone of this repository."""
    _report(checkouts.adopt(_open()), as_json)


@memory.command()
@scope_options
def path(*, is_global: bool, is_project: bool) -> None:
    """Print the paths of the global file and of this project's."""
    chosen, memories = _scope(is_global, is_project), _open()
    scopes: Sequence[Scope] = [chosen] if chosen else ["global", "project"]
    for scope in scopes:
        _say(str(memories.path(scope)))


def _open() -> Memories:
    return Memories(*open_chosen_project())


async def _review_stored(memories: Memories, as_json: bool) -> list[Change]:
    """Review with the user's model, if there is one that can, and report each change."""
    from codemate.assistant.startup import Options, open_client
    from codemate.engine.configure import connect_model
    from codemate.engine.events import Event, Notice
    from codemate.engine.personal_files import name_personal_files

    def say_notice(event: Event) -> None:
        if isinstance(event, Notice):
            _say(event.text, aside=True)

    if not (total := len(unreviewed(memories, only_new=False) + unexamined(memories))):
        return []
    flags = chosen_flags() | {"memory.auto": False}
    client, changes = open_client(Options(chosen_folder(), flags, trusts_for_this_run())), []
    learner = client.assistant.memory_service.learner
    try:
        await connect_model(client.session)
        await name_personal_files(client.session, say_notice)
        if not await learner.check_model():
            _say(f"No model reviews the memories: {learner.paused}", aside=True)
            return []
        with click.progressbar(
            length=total, label="Reviewing", show_pos=True, file=sys.stderr
        ) as bar:
            async for batch in learner.review_all():
                changes += batch.changes
                bar.update(batch.count)
    except CodemateError as error:
        raise CodemateError(
            f"The review by {learner.model_name} stopped: {error}",
            "Tidy again to go on from there.",
        ) from error
    finally:
        _report(changes, as_json)
        await client.close()
    spent = (spend.usage for spend in client.conversation.spending)
    tokens = sum(usage.input_tokens + usage.output_tokens for usage in spent)
    _say(f"The review by {learner.model_name} took {tokens:,} tokens.", aside=True)
    return changes


def _scope(is_global: bool, is_project: bool) -> Scope | None:
    if is_global and is_project:
        raise click.UsageError("Give --global or --project, not both.")
    return "global" if is_global else "project" if is_project else None


def _piped_lines() -> list[str]:
    content = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise CodemateError("The input is over 10 MB.", "Pipe in one memory a line.")
    return [line for line in split_lines(decode_text(content, "The input")) if line.strip()]


def _report(changes: Iterable[Change], as_json: bool) -> None:
    """Print each change once it is stored. A refusal fails the command, after the rest are done."""
    refused = False
    for change in changes:
        refused |= change.memory is None
        if as_json:
            print_json(change.to_json())
        elif change.memory:
            _say(f"{change.memory.id}  {change.describe()}")
        if change.memory is None or (as_json and change.notes):
            _say(change.describe(), aside=True)
    if refused:
        sys.exit(1)


def _print(memories: Sequence[Memory], as_json: bool) -> None:
    if as_json:
        print_json([found.to_json() for found in memories])
    else:
        for found in memories:
            _say(summary(found))


def _say(text: str, *, aside: bool = False) -> None:
    click.echo(printable(text), err=aside)


def _fail_on(problems: Sequence[CodemateError]) -> None:
    if problems:
        raise CodemateError("\n".join(map(str, problems)))
