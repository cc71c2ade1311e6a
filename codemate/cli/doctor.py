"""`codemate doctor`: checks an installation and a project."""

import asyncio
import json
import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import click

from codemate.assistant.file_report import file_uses
from codemate.assistant.housekeeping import GRACE_DAYS, disk_use, prune
from codemate.cli.options import chosen_flags, chosen_folder, folder_option, trusts_for_this_run
from codemate.engine.configure import try_model
from codemate.engine.user_hooks import parse_hooks
from codemate.errors import CodemateError
from codemate.memory.memories import Memories
from codemate.models.chat import ChatModel
from codemate.models.embeddings.backends import is_hosted
from codemate.models.local.download import cached_folder
from codemate.models.local.model import source_of
from codemate.models.local.worker import has_local_extra, install_command, require_local_extra
from codemate.models.providers.endpoint import check_ready, connect
from codemate.models.providers.keys import provider_variables, stored_owners
from codemate.models.providers.registry import first_set
from codemate.models.providers.selection import HOW_TO_CONNECT, choose_model, is_builtin, open_model
from codemate.retrieval.index import Index
from codemate.runtime.logs import log_path, start_logging
from codemate.settings.files import user_config
from codemate.settings.live import LiveSettings, open_settings
from codemate.settings.schema import Settings
from codemate.tools.lsp.languages import language_of, languages
from codemate.tools.lsp.servers import LanguageServers
from codemate.tools.mcp.servers import configured_servers
from codemate.tools.shell.sandbox.sandbox import Sandbox
from codemate.workspace.folders import Folders, user_folders
from codemate.workspace.project import Project
from codemate.workspace.secrets import redact
from codemate.workspace.text import printable
from codemate.workspace.trust import needing_trust

_LEAST_FREE_BYTES = 200_000_000
_NOTABLE_BYTES = 1_000_000

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}
_MARGIN = " " * 21


@dataclass(frozen=True)
class Diagnosis:
    """One result of a check."""

    topic: str
    text: str
    level: Literal["ok", "note", "problem"] = "ok"  # A problem stops something from working.
    mend: str = ""  # The fix, under the name that the JSON gives it.


def examine(
    folder: Path, flags: Mapping[str, object], *, trust: bool, offline: bool, pruning: bool = False
) -> Iterator[Diagnosis]:
    """One finding after another, with no secret in any. A failed check does not stop the rest."""
    yield from _checked("Program", _program)
    yield from _checked("Folders", _folders)
    yield from _checked("Keys", _keys)
    try:
        live = open_settings(folder, flags, trust=trust)
    except CodemateError as error:
        yield _clean(Diagnosis("Settings", error.cause, "problem", error.mend))
        return
    project, settings = live.project, live()
    yield from _checked("Disk", partial(_disk, project.folders, pruning=pruning))
    yield from _checked("Settings", partial(_settings, project, settings, trusted=live.trusted))
    yield from _checked("Rules", partial(_rules, live))
    yield from _checked("Hooks", partial(_hooks, settings))
    yield from _checked("MCP", partial(_mcp_servers, live))
    yield from _checked("Model", partial(_model, settings, offline=offline))
    yield from _checked("Sandbox", partial(_sandbox, project, settings))
    yield from _checked("Checks", partial(_language_servers, live))
    yield from _checked("Index", partial(_index, project, settings))
    yield from _checked("Memory", partial(_memory, project, settings))


def _checked(topic: str, check: Callable[[], Iterator[Diagnosis]]) -> Iterator[Diagnosis]:
    try:
        yield from map(_clean, check())
    except CodemateError as error:
        yield _clean(Diagnosis(topic, error.cause, "problem", error.mend))


def _clean(finding: Diagnosis) -> Diagnosis:
    return replace(
        finding, text=printable(redact(finding.text)), mend=printable(redact(finding.mend))
    )


def _program() -> Iterator[Diagnosis]:
    system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    yield Diagnosis(
        "Program", f"codemate {version('codemate')}, litellm {version('litellm')}, {system}"
    )
    if not shutil.which("git"):
        yield Diagnosis("Git", "git is not on the PATH.", "note", "Install it to search history.")
    if has_local_extra():
        yield Diagnosis("Extra", f"`local` is installed, with torch {version('torch')}.")
    else:
        lacking = "`local` is not installed, so there is no built-in model."
        yield Diagnosis("Extra", lacking, "note", f"Add it with: {install_command()}")


def _folders() -> Iterator[Diagnosis]:
    folders = user_folders()
    for topic, folder in (
        ("Config", folders.config),
        ("Data", folders.data),
        ("Cache", folders.cache),
    ):
        fix = "Make room or grant access, or set CODEMATE_HOME to another folder."
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            free = shutil.disk_usage(folder).free
        except OSError as error:
            yield Diagnosis(topic, f"{folder} cannot be written: {error.strerror}.", "problem", fix)
            continue
        if free < _LEAST_FREE_BYTES:
            yield Diagnosis(topic, f"{folder} has only {free // 10**6} MB free.", "note", fix)
        else:
            yield Diagnosis(topic, str(folder))
    yield Diagnosis("Log", str(log_path()))


def _disk(folders: Folders, *, pruning: bool) -> Iterator[Diagnosis]:
    use = disk_use(folders)
    if pruning:
        for problem in prune(folders, grace_days=0):
            yield Diagnosis("Disk", problem.cause, "note", problem.mend)
        before, use = use, disk_use(folders)
        freed = before.undo + before.caches - use.undo - use.caches
        yield Diagnosis("Disk", f"Pruning freed {_megabytes(max(freed, 0))}.")
    yield Diagnosis(
        "Disk",
        f"Undo {_megabytes(use.undo)}, caches {_megabytes(use.caches)}, "
        f"conversations {_megabytes(use.conversations)}, other {_megabytes(use.other)}.",
    )
    if use.vanished >= _NOTABLE_BYTES:
        text = f"{_megabytes(use.vanished)} of undo data and caches are for folders that are gone."
        fix = f"They are pruned after {GRACE_DAYS} days, or now with `codemate doctor --prune`."
        yield Diagnosis("Disk", text, "note", fix)


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def _keys() -> Iterator[Diagnosis]:
    variables = [name for name in sorted(provider_variables()) if first_set([name])]
    for name in variables:
        yield Diagnosis("Key", f"{name} is set.")
    stored = stored_owners()
    for owner, place in stored.items():
        yield Diagnosis("Key", f"One for {owner} is stored in {place}.")
    if not (variables or stored):
        yield Diagnosis("Keys", "None found. Ollama and the built-in model need none.")


def _settings(project: Project, settings: Settings, *, trusted: bool) -> Iterator[Diagnosis]:
    path = user_config(project)
    yield Diagnosis("Settings", str(path) if path.exists() else f"Defaults; there is no {path}.")
    for warning in settings.warnings:
        yield Diagnosis("Settings", warning, "note")
    kind = "a git repository" if project.git_folder else "not a git repository"
    yield Diagnosis("Project", f"{project.root} ({kind})")
    if not trusted and (ignored := needing_trust(project)):
        text = f"The folder is not trusted, so these are ignored: {', '.join(ignored)}."
        yield Diagnosis("Project", text, "note", "Start codemate with --trust to use them.")


def _rules(live: LiveSettings) -> Iterator[Diagnosis]:
    for use in file_uses(live):
        if use.used:
            yield Diagnosis("Command" if use.is_command else "Rules", f"{use.name}: {use.detail}")
        else:
            yield Diagnosis("Unused", f"{use.name}: {use.detail}.", "note")


def _hooks(settings: Settings) -> Iterator[Diagnosis]:
    for hook in parse_hooks(settings.hooks):
        yield Diagnosis("Hook", f"{hook.event}: {hook.command}")


def _mcp_servers(live: LiveSettings) -> Iterator[Diagnosis]:
    """No server is started."""
    fix = "`codemate mcp list` tries each server."
    for server in configured_servers(live).values():
        named = f"{server.name}, from {server.origin}"
        program = server.config.command[0] if server.config and server.config.command else None
        if server.state == "failed":
            yield Diagnosis("MCP", f"{named}: {server.detail}", "note")
        elif server.state != "starting":
            yield Diagnosis("MCP", f"{named}, is {server.state}.", "note")
        elif program and not (shutil.which(program) or (live.project.root / program).exists()):
            yield Diagnosis("MCP", f"{named}: {program} is not on the PATH.", "note", fix)
        else:
            yield Diagnosis("MCP", f"{named}.")


def _model(settings: Settings, *, offline: bool) -> Iterator[Diagnosis]:
    choice = choose_model(settings)
    model = open_model(choice.name, replace(settings, max_retries=0))
    if model is None:
        text = choice.reason or "None: questions return passages only."
        yield Diagnosis("Model", text, "problem" if choice.reason else "note", HOW_TO_CONNECT)
        return
    origin = settings.origin_of("model").label.replace("The command", "the command")
    yield Diagnosis("Model", f"{choice.name}, from {origin}." if settings.model else choice.reason)
    if is_builtin(choice.name):
        require_local_extra("The built-in model")
        if not cached_folder(source := source_of(choice.name)):
            yield Diagnosis(
                "Model", f"{source} is not on disk.", "note", "A question downloads it."
            )
            return
    else:
        check_ready(endpoint := connect(choice.name, settings))
        key = endpoint.key.label if endpoint.key else "no key"
        yield Diagnosis("Model", f"Requests go to {endpoint.label}, with {key}.")
    if not offline:
        yield Diagnosis("Model", asyncio.run(_answer(model)))


async def _answer(model: ChatModel) -> str:
    info = await try_model(model, lambda event: None)
    await model.close()
    tools = "takes tools" if info.takes_tools else "takes no tools"
    return f"It answers, has a window of {info.window:,} tokens, and {tools}."


def _sandbox(project: Project, settings: Settings) -> Iterator[Diagnosis]:
    with closing(Sandbox(project, lambda: settings)) as sandbox:
        problem = asyncio.run(sandbox.problem())
    if problem:
        text = f"{problem.cause} So `auto` mode asks before commands."
        yield Diagnosis("Sandbox", text, "note", problem.mend)
    else:
        yield Diagnosis("Sandbox", "It works, so `auto` mode runs commands unasked.")


def _language_servers(live: LiveSettings) -> Iterator[Diagnosis]:
    """The server for each of the project's languages is started, as being there proves little."""
    if not live().lsp.enabled:
        yield Diagnosis("Checks", "Language servers are off, so edits are not checked.")
        return
    with (
        closing(Index(live.project, live)) as index,
        closing(Sandbox(live.project, live)) as sandbox,
    ):
        yield from asyncio.run(_try_servers(LanguageServers(live, index, lambda: sandbox)))


async def _try_servers(servers: LanguageServers) -> list[Diagnosis]:
    findings = []
    files = {language_of(name): name for name in reversed(servers.index.files())}
    for language in filter(files.__contains__, languages()):
        try:
            connection = await servers.start(language, files[language], servers.live().current_mode)
        except CodemateError as error:
            text = f"{language.name} edits are not checked. {error.cause}"
            findings.append(Diagnosis("Checks", text, "note", error.mend))
        else:
            await connection.close()
            text = f"{language.name} edits are checked by {connection.program}."
            findings.append(Diagnosis("Checks", text))
    return findings


def _index(project: Project, settings: Settings) -> Iterator[Diagnosis]:
    if project.is_too_broad:
        text = "The home folder and those above it are not indexed unasked."
        yield Diagnosis("Index", text, "note", "Start codemate in a project.")
        return
    embedder = settings.retrieval.embedding_model
    with closing(Index(project, settings)) as index:
        report = index.report()
    skipped = sum(map(len, report.skipped.values()))
    yield Diagnosis(
        "Index", f"{report.files:,} files, {skipped:,} skipped, in {project.cache_folder}"
    )
    if embedder not in ("none", "minilm") and not is_hosted(embedder):
        require_local_extra(f"The embedding model {embedder}")
    if report.vectors < report.vectors_wanted:
        text = f"{report.vectors:,} of {report.vectors_wanted:,} made with {embedder}."
        yield Diagnosis(
            "Vectors", text, "note", "The app makes them, and so does `codemate index`."
        )
    else:
        yield Diagnosis("Vectors", "Off." if embedder == "none" else f"All made, with {embedder}.")


def _memory(project: Project, settings: Settings) -> Iterator[Diagnosis]:
    memories = Memories(project, settings)
    yield Diagnosis("Memory", f"{len(memories.applicable()):,} in use here.")
    for scope in ("global", "project"):
        yield Diagnosis("Memory", str(memories.path(scope)))
    for problem in memories.problems():
        yield Diagnosis("Memory", problem.cause, "problem", problem.mend)


@click.command()
@folder_option
@click.option("--offline", is_flag=True, help="Do not try the model with a small request.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--prune",
    "pruning",
    is_flag=True,
    help="Delete undo data and caches of folders that are gone.",
)
def doctor(*, offline: bool, as_json: bool, pruning: bool) -> None:
    """Check the model, keys, index and folders, and say how to fix each problem."""
    start_logging()
    findings = []
    trust = trusts_for_this_run()
    folder, flags = chosen_folder(), chosen_flags()
    for finding in examine(folder, flags, trust=trust, offline=offline, pruning=pruning):
        findings.append(finding)
        if not as_json:
            click.echo(_lines(finding))
    problems = sum(finding.level == "problem" for finding in findings)
    if as_json:
        click.echo(json.dumps([asdict(finding) for finding in findings]))
    else:
        click.echo(f"\n{problems or 'No'} {'problem' if problems == 1 else 'problems'} found.")
    if problems:
        raise click.exceptions.Exit(1)


def _lines(finding: Diagnosis) -> str:
    level = click.style(f"{finding.level:<9}", _COLOURS[finding.level])
    fix = f"\n{_MARGIN}{finding.mend}" if finding.mend else ""
    return f"{level}{finding.topic:<12}{finding.text}{fix}"
