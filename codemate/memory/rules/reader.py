"""Reads the rules files that bear on some paths, with their imports."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from codemate.errors import CodemateError
from codemate.memory.rules.file import RuleScope, RulesFile
from codemate.memory.rules.parser import ParsedRules, numbered_lines, parse_rules, spellings
from codemate.memory.rules.sources import RulesFinder, RulesSource
from codemate.settings.live import LiveSettings
from codemate.settings.schema import Settings, SettingsSource, current
from codemate.workspace.access import access_rules
from codemate.workspace.assistants import FileUse, is_excluded, refusal, shown_name
from codemate.workspace.project import Project
from codemate.workspace.text import read_text
from codemate.workspace.tree import FOREIGN_FOLDERS, scan_files

_MOST_IMPORTS = 100  # For one rules file, with those of its imports.
_PROSE = ("", ".md", ".mdc", ".markdown", ".txt")
# An import that names no file is an error only when it cannot be a package or a handle.
_PLAINLY_A_FILE = re.compile(r"(?:\.\.?|~)/.*|.*\.mdc?", re.IGNORECASE)


@dataclass
class RuleSet:
    """The rules files that were read, the broadest first, and those that were not."""

    files: list[RulesFile] = field(default_factory=list)
    passed_over: list[FileUse] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        return [use.problem for use in self.passed_over if use.is_problem]

    def uses(self) -> list[FileUse]:
        used = (FileUse(file.label, _when(file), used=True) for file in self.files)
        return [*used, *self.passed_over]


class RulesReader:
    """Reads the rules files afresh at each call. Every method blocks on the disk."""

    def __init__(self, project: Project, settings: SettingsSource = Settings) -> None:
        live = settings if isinstance(settings, LiveSettings) else None
        self._looks_outside = live is None or live.looks_outside
        self.started_in = f"{live.started_in}/" if live and live.started_in else ""
        self._trusted = bool(live and live.trusted)
        self._project = project
        self._settings = settings

    def general(self) -> list[RulesFile]:
        """The rules that hold throughout the repository."""
        return [file for file in self.read().files if file.scope.is_general]

    def has_rule(self, handle: str) -> bool:
        """Whether `@handle` names a rule."""
        return any(file.scope.handle == handle.lower() for file in self.read().files)

    def read(self, paths: Iterable[str] = ()) -> RuleSet:
        """The user's and the root's rules, and those of the folders that lead to `paths`."""
        return self._read(self._finder(), _folders_of([self.started_in, *paths]))

    def read_all(self) -> RuleSet:
        """The rules of every folder. It lists the project's files, which takes a while."""
        finder, folders = self._finder(), _folders_of([self.started_in])
        names = finder.names
        for path, _ in () if self._project.is_too_broad else scan_files(self._project):
            parts = path.split("/")
            found = (at for at, part in enumerate(parts) if at and part.lower() in names)
            folders.update("/".join(parts[:at]) for at in found)
        return self._read(finder, folders)

    def _finder(self) -> RulesFinder:
        return RulesFinder(self._project, trusted=self._trusted, looks_outside=self._looks_outside)

    def _read(self, finder: RulesFinder, folders: Iterable[str]) -> RuleSet:
        loader = _RulesLoader(self._project.root, current(self._settings).rules.exclude)
        loader.passed_over += finder.unreadable
        wanted = (folder for folder in folders if FOREIGN_FOLDERS.isdisjoint(folder.split("/")))
        files = [file for source in finder.find(wanted) for file in loader.load(source)]
        rules = RuleSet(passed_over=list(dict.fromkeys(loader.passed_over)))
        sent: set[tuple[str, str]] = set()
        for file in sorted(files, key=lambda file: not file.scope.is_general):
            # Only a whole copy with the same scope says nothing new: a line depends on its context.
            copy = _when(file), file.text
            if file.text and copy not in sent:
                sent.add(copy)
                rules.files.append(file)
            elif not file.imported_by:
                why = "another file has the same text" if file.text else "it has no text of its own"
                rules.passed_over.append(FileUse(file.label, why))
        return rules


@dataclass
class _RulesLoader:
    """Turns sources into files, and notes each file that it leaves out."""

    root: Path
    excluded: Sequence[str]
    passed_over: list[FileUse] = field(default_factory=list)

    def load(self, source: RulesSource) -> list[RulesFile]:
        """The file, and then all that it imports."""
        name = shown_name(source.path, self.root)
        if source.passed_over:
            self.passed_over.append(FileUse(name, source.passed_over))
            return []
        if (text := self._text(source.path, source, name)) is None:
            return []
        parsed = parse_rules(text, source.form)
        is_nested = not source.own and self.root in source.base.parents
        folder = f"{source.base.relative_to(self.root).as_posix()}/" if is_nested else ""
        scope = RuleScope(
            folder, parsed.globs, parsed.on_request, source.handle, source.form.matching
        )
        file = RulesFile(
            name,
            parsed.lines,
            source.own,
            scope,
            parsed.description,
            is_personal=source.is_personal,
        )
        visited = {os.path.realpath(source.path)}
        return self._with_imports(file, parsed, source.path, source, visited, source.form.depth)

    def _with_imports(
        self,
        file: RulesFile,
        parsed: ParsedRules,
        path: Path,
        source: RulesSource,
        visited: set[str],
        depth: int,
    ) -> list[RulesFile]:
        imports, bare = [], set()
        for number, word, target in self._imports(file, parsed, path, source):
            bare.add((number, f"@{word}"))
            if (real := os.path.realpath(target)) in visited:
                continue
            name = shown_name(target, self.root)
            found = replace(
                file, name=name, description="", imported_by=file.imported_by or file.name
            )
            if not (file.own or Path(real).is_relative_to(self.root)):
                found = replace(found, is_personal=True)
            if self._is_hidden(Path(real)):
                self._complain(
                    found.label, ".codemateignore or a deny rule keeps it from the model"
                )
                continue
            if not depth or len(visited) > _MOST_IMPORTS:
                limit = f"{_MOST_IMPORTS} in all" if depth else f"{source.form.depth} in a row"
                self._complain(found.label, f"imports are limited to {limit}")
                continue
            visited.add(real)
            if (text := self._text(target, source, found.label)) is None:
                continue
            if target.suffix.lower() in _PROSE:
                inner = parse_rules(text, source.form)
                found = replace(found, lines=inner.lines)
                imports += self._with_imports(found, inner, target, source, visited, depth - 1)
            else:
                imports.append(replace(found, lines=numbered_lines(text, name), is_prose=False))
        lines = tuple((at, line) for at, line in file.lines if (at, line.strip()) not in bare)
        return [replace(file, lines=lines), *imports]

    def _imports(
        self, file: RulesFile, parsed: ParsedRules, path: Path, source: RulesSource
    ) -> Iterator[tuple[int, str, Path]]:
        """Each import that names a file: beside the importer, or else, as Cursor has it, above."""
        for number, word in parsed.imports:
            written = spellings(word)
            bases = dict.fromkeys((path.parent, Path(os.path.realpath(path)).parent, source.base))
            targets = [base / os.path.expanduser(one) for one in written for base in bases]
            allowed = (target for target in targets if not refusal(target, source.boundary))
            if target := next(filter(os.path.isfile, allowed), None):
                yield number, word, target
            elif named := [one for one in written if _PLAINLY_A_FILE.fullmatch(one)]:
                target = path.parent / os.path.expanduser(named[0])
                why = refusal(target, source.boundary) or "there is no such file"
                self._complain(f"@{named[0]} in {file.name}:{number}", why)

    def _text(self, path: Path, source: RulesSource, name: str) -> str | None:
        if is_excluded(path, self.root, self.excluded):
            self.passed_over.append(FileUse(name, "[rules] exclude names it"))
        elif why := refusal(path, source.boundary):
            self._complain(name, why)
        else:
            try:
                return read_text(path)
            except CodemateError as error:
                self._complain(name, str(error).rstrip("."))
        return None

    def _is_hidden(self, path: Path) -> bool:
        inside = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return access_rules(self.root).hides(inside.as_posix())

    def _complain(self, name: str, why: str) -> None:
        self.passed_over.append(FileUse(name, why, is_problem=True))


def _folders_of(paths: Iterable[str]) -> set[str]:
    """The folders below the root that lead to `paths`. A path that ends in a slash is one."""
    inside = (PurePosixPath(f"{path}_") for path in paths if not os.path.isabs(path))
    folders = (folder for path in inside if ".." not in path.parts for folder in path.parents)
    return {folder.as_posix() for folder in folders if folder.name}


def _when(file: RulesFile) -> str:
    scope = file.scope
    if scope.on_request:
        return f"with @{scope.handle}" + (", or if the model reads it" if file.description else "")
    return f"for {scope.paths}" if scope.paths else "always"
