"""Finds the errors that edits caused, by showing a server the files as they were and as they are.

Both views share the rest of the disk, so nothing that a command or the user did is laid to an edit.
"""

import asyncio
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import islice, product

from codemate.retrieval.store.snapshot import Snapshot
from codemate.tools.files.diffs import differences
from codemate.tools.lsp.connection import LspConnection
from codemate.tools.lsp.languages import ServedLanguage, language_of
from codemate.tools.lsp.problems import Problem, without
from codemate.tools.lsp.servers import LanguageServers
from codemate.tools.lsp.users import (
    FIRST_USERS,
    changed_names,
    is_defined,
    likely_users,
    mentioning,
    module_name,
    words,
)

_MOST_BLIND_USES = 3  # In one file.
_MOST_USERS = 60  # Once one of the first turns out to be broken.


@dataclass
class Comparison:
    """The errors in some files before the edits and after them."""

    server: str
    before: list[Problem] = field(default_factory=list)
    after: list[Problem] = field(default_factory=list)
    new: list[Problem] = field(default_factory=list)  # Those of `after` that are worth telling.
    texts: dict[str, str] = field(default_factory=dict)  # The files as they are.


async def compare(
    servers: LanguageServers,
    connection: LspConnection,
    snapshot: Snapshot,
    originals: Mapping[str, str | None],
    watched: Collection[str],
    deadline: float,
) -> Comparison:
    """`originals` has each edited file's earlier text, if any. `watched` files are checked too.

    At the loop's time `deadline` it stops looking for further users that are broken.
    """
    language, found = connection.language, Comparison(connection.server.name)
    earlier = {name: text or "" for name, text in originals.items()}
    edited = await servers.read(originals)
    deleted = {module_name(name) for name in earlier if name not in edited}

    connection.show(connection.texts | earlier)
    names, removed = {}, set()
    for name, text in earlier.items():
        now, definitions = edited.get(name, ""), await connection.definitions(name)
        names[name] = deleted | changed_names(text, now, definitions, language)
        removed |= {one.name for one in definitions if one.is_function} - words(now)
    likely = likely_users(snapshot, language, names)[:_MOST_USERS]
    users = [user for user in likely if user not in watched]

    async def add(others: Iterable[str]) -> None:
        texts, before = await servers.read(others), []
        if earlier:
            connection.show(texts | earlier)
            # A server may not find a module that is open and no longer on the disk.
            before = [
                p for p in await connection.problems() if deleted.isdisjoint(words(p.message))
            ]
        connection.show(texts | edited)
        after = await connection.problems()
        found.before += [one for one in before if one.path not in found.texts]
        found.after += [one for one in after if one.path not in found.texts]
        found.texts |= earlier | texts | edited

    await add([*watched, *users[:FIRST_USERS]])
    if any(one.path not in earlier for one in without(found.after, found.before)):
        with suppress(TimeoutError):  # What has been found so far must not come too late.
            async with asyncio.timeout_at(deadline):
                for start in range(FIRST_USERS, len(users), FIRST_USERS):
                    await add(users[start : start + FIRST_USERS])

    written = {
        name: [one.new for one in differences(earlier[name].split("\n"), text.split("\n"))]
        for name, text in edited.items()
    }

    def is_written(problem: Problem) -> bool:
        return any(problem.line - 1 in lines for lines in written.get(problem.path, ()))

    # Of several that are alike, those on old lines are the old ones.
    for problem in without(sorted(found.after, key=is_written), found.before) if earlier else ():
        if not is_written(problem) or (
            _is_credible(problem, language, found, is_new_file=not earlier[problem.path])
            and not await _is_out_of_sight(problem, language, servers, snapshot, earlier)
        ):
            found.new.append(problem)
    if language.sure and not found.new:
        gone = [
            name
            for name in sorted(removed)
            if name.isidentifier() and not is_defined(snapshot, name)
        ]
        found.new = await _blind_uses(connection, gone)
    return found


async def _blind_uses(connection: LspConnection, gone: Iterable[str]) -> list[Problem]:
    """Where open files call a removed method on a value whose type the server does not know."""
    problems = []
    for name, (path, text) in product(gone, connection.texts.items()):
        pattern = re.compile(rf"^[^#\n]*?\.({re.escape(name)})(\(|$)", re.MULTILINE)
        for use in islice(pattern.finditer(text), _MOST_BLIND_USES):
            if not await connection.defining_files(path, use.start(1)):
                message = f"`{name}` is called here, and the project no longer defines it"
                line = text.count("\n", 0, use.start()) + 1
                problems.append(Problem(path, line, "", message, use[0].strip()))
    return problems


def _is_credible(
    problem: Problem, language: ServedLanguage, found: Comparison, *, is_new_file: bool
) -> bool:
    """Whether an error on a new line is the code's fault, and not the checker's lack of types.

    The file's errors while it worked show what the checker fails to understand. A new file has
    none to judge by, and there a module that is not found is the sign.
    """
    before = [old for old in found.before if old.path == problem.path]
    if sum(old.message == problem.message for old in before) > 1:
        return False  # Such as a test runner's global name.
    if not language.sure or problem.code in language.sure:
        return True
    if before and re.search(language.vague, problem.message):
        return False
    own = (one.message for one in found.after if one.path == problem.path)
    if is_new_file and any(re.match(language.unresolved, message) for message in own):
        return False
    return all(old.code != problem.code for old in before)


async def _is_out_of_sight(
    problem: Problem,
    language: ServedLanguage,
    servers: LanguageServers,
    snapshot: Snapshot,
    edited: Collection[str],
) -> bool:
    """Whether an import is right, though its module is not installed or not on the search path."""
    if not (missing := language.unresolved and re.match(language.unresolved, problem.message)):
        return False
    package, files = missing[1], snapshot.manifest.stamps
    if any(module_name(path) == package and language_of(path) is language for path in files):
        module = re.compile(rf"(^|/){re.escape(package + missing[2].replace('.', '/'))}[/.]")
        return any(map(module.search, files))
    users = [set(mentioning(snapshot, language, word)) for word in words(package)]
    if users and set.intersection(*users) - set(edited):
        return True
    manifests = [
        path for path in files for one in language.manifests if fnmatch(f"/{path}", f"*/{one}")
    ]
    listed = re.compile(rf"(?<!\w){re.escape(package).replace('_', '[-_]')}(?!\w)", re.IGNORECASE)
    return any(map(listed.search, (await servers.read(manifests)).values()))
