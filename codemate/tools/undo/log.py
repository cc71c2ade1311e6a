"""Writes down what each turn does to one checkout, and takes it back. Every method blocks."""

import json
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from codemate.errors import CodemateError
from codemate.tools.files.diffs import unified_diff
from codemate.tools.files.save import save
from codemate.tools.permissions.approval import FileChange
from codemate.tools.undo.attribution import mark_arrivals, without_others
from codemate.tools.undo.plan import UndoPlan, plan_reversal
from codemate.tools.undo.report import describe_losses, describe_outcome
from codemate.tools.undo.repository import (
    is_merging,
    read_head,
    read_staged,
    read_stashes,
    stage,
    staged_state,
    staging_steps,
    store_stash,
)
from codemate.tools.undo.restore import carry_out, store_present_files
from codemate.tools.undo.snapshot import TreeSnapshot, steps_between, take_snapshot
from codemate.tools.undo.state import (
    WATCHES,
    Contents,
    Contested,
    FileState,
    FileStep,
    PathChange,
    TurnKey,
    digest_of,
    examine,
    net_steps,
    parents,
    unbroken_runs,
)
from codemate.tools.undo.store import FILE_NAME, KEPT_DAYS, NoteKind, Phase, UndoStore
from codemate.translation import phrase
from codemate.workspace.atomic import remove_drafts
from codemate.workspace.git import GitError
from codemate.workspace.identity import path_digest
from codemate.workspace.project import Project
from codemate.workspace.secrets import is_secrets_file
from codemate.workspace.text import MAX_FILE_BYTES, decode, unify_line_ends
from codemate.workspace.tree import ignored_among


class UndoLog:
    """What each turn did to each file."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._root = project.root
        self._store = UndoStore(project.data_folder / FILE_NAME)
        self._checkout = f"checkout {path_digest(project.root)}"
        self._latest: TreeSnapshot | None = None
        self._watches: dict[str, TreeSnapshot] = {}
        self._outside_changes = 0
        self._has_grown = False
        self._may_have_lost: set[str] = set()
        folders = project.folders
        own = (folders.config, folders.data, folders.cache)
        self._own_folders = frozenset(
            f"{self._root}/{folder.relative_to(self._root).as_posix()}"
            for folder in map(Path.resolve, own)
            if folder.is_relative_to(self._root)
        )

    # Edits

    def write(
        self,
        key: TurnKey,
        name: str,
        content: bytes | None,
        check: Callable[[], None],
        mode: int | None,
    ) -> None:
        """The old bytes are safe in the store before the new ones are written."""
        check()
        before, old_content = examine(self._root, name)
        new = before or FileState("file", 0o644)
        after = None if content is None else new._replace(digest=digest_of(content))
        steps = [
            FileStep(folder.as_posix(), None, FileState("folder", 0o755))
            for folder in Path(name).parents
            if not (self._root / folder).exists()
        ]
        steps.append(FileStep(name, before, after))
        self._has_grown = True
        with self._store.transaction():
            self._store.keep(before, old_content)
            self._store.keep(after, content or b"")
            self._store.add_steps(key, self._root, steps)
        with self._store.transaction():  # No other codemate writes between the check and the save.
            check()
            if content is None:
                (self._root / name).unlink()
            else:
                save(self._root / name, content, mode=mode)
            self._store.touch_steps(key.turn, "turn", (step.path for step in steps))
            written, _ = examine(self._root, name)
            if (
                written and after and written.mode != after.mode
            ):  # The umask decides a new file's mode.
                moved = FileStep(name, after, after._replace(mode=written.mode))
                self._store.add_steps(key, self._root, [moved])

    # Commands

    def open_watch(self, key: TurnKey, watch: str) -> None:
        """Take the snapshot that `close_watch` compares with. It survives a kill."""
        name = _watch_name(key, watch)
        if name in self._watches:
            return
        if self._project.is_too_broad:
            raise CodemateError(f"{self._root} is too broad a folder to keep a copy of.")
        self._has_grown = True
        with self._store.transaction():
            snapshot = self._take_snapshot(self._known())
            self._store.set_snapshot(name, self._root, snapshot.to_json(), key.conversation)
            index = {"staged": read_staged(self._project), "merging": is_merging(self._project)}
            self._store.set_snapshot(f"index {name}", self._root, json.dumps(index))
            self._store.add_notes(key.turn, "command")
        self._watches[name] = self._latest = snapshot

    def note_unwatched(self, key: TurnKey, cause: str) -> None:
        with self._store.transaction():
            self._store.add_notes(key.turn, "unwatched", [cause])

    def close_watch(self, key: TurnKey, watch: str, *, certain: bool) -> None:
        name, store = _watch_name(key, watch), self._store
        before = self._watches.pop(name, None)
        with store.transaction():
            if not (before := before or self._stored(name)):
                return
            after = self._take_snapshot(before, follow=True)
            others = store.steps_of_others(key.conversation, self._root, before.started / 1e9)
            steps = [*without_others(steps_between(before, after), others)]
            if not (certain := certain and not self._is_another_watching(key)):
                steps = [replace(step, certain=False) for step in steps]
            store.add_steps(key, self._root, mark_arrivals(self._root, before, steps))
            self._record_staging(key, f"index {name}", certain=certain)
            if before.head and before.head != after.head:
                store.add_notes(key.turn, "head", [before.head])
            if before.started:  # Version 1 did not list the stash.
                store.add_notes(key.turn, "stashed", _missing(after.stashes, before.stashes))
                store.add_notes(key.turn, "unstashed", _missing(before.stashes, after.stashes))
            store.drop_snapshot(name)
        if any(step.before and step.before.has_no_copy for step in steps):
            self._may_have_lost.add(key.turn)

    def _record_staging(self, key: TurnKey, snapshot_name: str, *, certain: bool) -> None:
        before = json.loads(self._store.snapshot(snapshot_name) or "{}")
        self._store.drop_snapshot(snapshot_name)
        if before.get("staged") is None or (staged := read_staged(self._project)) is None:
            return
        if before["merging"] != is_merging(self._project):
            self._store.add_notes(key.turn, "merging")
        steps = staging_steps(before["staged"], staged, certain)
        self._store.add_steps(key, self._root, steps, "staged")

    def new_losses(self, key: TurnKey) -> list[str]:
        """What the turn cannot take back, in words, if a command did such a thing since."""
        if key.turn not in self._may_have_lost:
            return []
        self._may_have_lost.remove(key.turn)
        with self._store.transaction():
            steps = self._store.steps(key)
        return describe_losses(plan_reversal(self._root, steps, "ask"))

    # Undo and redo

    def check_checkout(self, key: TurnKey) -> None:
        with self._store.transaction():
            root = self._store.root(key.turn, [_watch_name(key, watch) for watch in WATCHES])
        if root and root != self._root and root.is_dir():
            raise CodemateError(
                f"That turn changed files in another checkout, {root}.",
                "Start codemate there, and try again.",
            )

    def plan_undo(
        self, keys: Sequence[TurnKey], contested: Contested, spared: Collection[str]
    ) -> UndoPlan:
        """The way back to before the first of these turns, which are in order."""

        def notes(kind: NoteKind) -> list[str]:
            found = (text for key in keys for text in self._store.notes(key.turn, kind))
            return [*dict.fromkeys(found)]

        with self._store.transaction():
            plan = self._plan(keys, "turn", contested, spared)
            plan.ran_commands = bool(notes("command"))
            plan.warnings += [
                phrase("What that turn's commands changed is not restored. {cause}", cause=cause)
                for cause in notes("unwatched")
            ]
            if (heads := notes("head")) and heads[0] != read_head(self._project):
                plan.warnings.append(
                    phrase(
                        "Commits and branches stay as they are; before that turn, HEAD was {head}.",
                        head=heads[0],
                    )
                )
            if taken := notes("unstashed"):
                plan.stashes = _missing(taken, [*notes("stashed"), *read_stashes(self._project)])
            # With its index put back, a merge could be committed with none of the other side.
            if not notes("merging"):
                plan.staging = self._plan_staging(keys, "staged", plan)
            elif is_merging(self._project):
                plan.warnings.append(
                    phrase(
                        "The merge or rebase that it began is still under way, with git's index as "
                        "it is. `git status` says how to abort it."
                    )
                )
        return plan

    def undo(self, key: TurnKey, plan: UndoPlan) -> list[str]:
        """Returns what was done, in words."""
        for entry in [*plan.stashes]:
            try:
                store_stash(self._project, entry)
            except GitError as error:
                plan.stashes.remove(entry)
                plan.warnings.append(
                    phrase(
                        "The stash {entry} was not put back: {cause}",
                        entry=entry[:10],
                        cause=error.cause,
                    )
                )
        with self._store.transaction():
            store_present_files(self._root, self._store, plan)
            # An undo that was cut short has recorded some of these already.
            recorded = self._undo_steps(key)
            for folder in {(self._root / path).parent for path in recorded}:
                remove_drafts(folder)
            steps = [step for step in plan.steps if recorded.get(step.path) != step]
            self._store.add_steps(key, self._root, steps, "undo")
        with self._store.transaction():
            outcome = self._carry_out(key, "undo", plan)
            self._store.add_steps(key, self._root, plan.staging, "unstaged")
        return outcome

    def has_undone_files(self, key: TurnKey) -> bool:
        with self._store.transaction():
            return self._store.author(key.turn, "undo") is not None

    def plan_redo(self, key: TurnKey, contested: Contested, spared: Collection[str]) -> UndoPlan:
        with self._store.transaction():
            plan = self._plan([key], "undo", contested, spared)
            plan.staging = self._plan_staging([key], "unstaged", plan)
        return plan

    def redo(self, key: TurnKey, plan: UndoPlan, into: TurnKey, *, is_new: bool) -> list[str]:
        """Take back the undo of `key`, as the work of the turn `into`.

        Unless that turn `is_new`, it holds its steps from the first time.
        """
        store = self._store
        with store.transaction():
            store_present_files(self._root, store, plan)
            steps = plan.steps
            store.add_steps(into, self._root, steps, "redo")
            if not is_new:
                # The next undo must bring back what this overwrites, not what the turn once did.
                store.drop_steps(into.turn, "turn", plan.disputed, all_of=True)
                disputed = set(plan.disputed)
                steps = [step for step in steps if step.path in disputed]
            store.add_steps(into, self._root, steps)
        with store.transaction():
            outcome = self._carry_out(into, "redo", plan)
            blocked = (path for path, reason in plan.lost.items() if reason == "blocked")
            done = self._undo_steps(key).keys() - {*plan.kept, *blocked}
            store.drop_steps(key.turn, "undo", done, all_of=False)
            store.drop_steps(key.turn, "unstaged", (s.path for s in plan.staging), all_of=True)
            store.add_steps(into, self._root, plan.staging if is_new else (), "staged")
        return outcome

    # What changed

    def changed_paths(self, key: TurnKey) -> dict[str, PathChange]:
        with self._store.transaction():
            steps = net_steps(step for step in self._store.steps(key) if not step.is_ignored)
        changes: dict[str, PathChange] = {}
        for step in steps:
            was, is_now = (bool(s and s.kind != "folder") for s in (step.before, step.after))
            if was and is_now:
                changes[step.path] = "changed"
            elif was or is_now:
                changes[step.path] = "deleted" if was else "created"
        return changes

    def contents(self, key: TurnKey, wanted: Callable[[str], bool]) -> Contents:
        """Each `wanted` file before the turn and as the turn left it. A missing one is empty.

        What a command wrote in an ignored folder is left out: it is mostly a build's output.
        """

        def content(state: FileState | None) -> bytes:
            return self._store.content(state) if state else b""

        with self._store.transaction():
            runs = [
                run
                for run in unbroken_runs(self._store.steps(key))
                if wanted(run.path) and all(s.kind == "file" for s in (run.before, run.after) if s)
            ]
            folders = {f"{up}/" for run in runs if run.watched for up in parents(run.path)}
            ignored = tuple(ignored_among(self._root, folders))
            return {
                run.path: (content(run.before), content(run.after))
                for run in runs
                if not (run.watched and run.path.startswith(ignored))
            }

    def diffs(self, keys: Sequence[TurnKey]) -> dict[str, str]:
        """What the turns changed, as a unified diff or a remark for each file."""
        with self._store.transaction():
            diffs: dict[str, str] = {}
            steps = (step for key in keys for step in self._store.steps(key))
            for run in unbroken_runs(step for step in steps if not step.is_ignored):
                if diff := self._diff(run):
                    diffs[run.path] = diffs.get(run.path, "") + diff
            return diffs

    def close(self) -> None:
        """Leave the latest snapshot for the next start, and drop what is too old or too much."""
        try:
            if self._latest:
                with self._store.transaction():
                    self._store.set_snapshot(self._checkout, self._root, self._known().to_json())
            if self._has_grown:
                self._store.prune()
        finally:
            self._latest, self._has_grown = None, False
            self._store.close()

    def _plan(
        self, keys: Sequence[TurnKey], phase: Phase, contested: Contested, spared: Collection[str]
    ) -> UndoPlan:
        steps: list[FileStep] = []
        inherited = pruned = False
        for key in keys:
            own = self._store.steps(key) if phase == "turn" else [*self._undo_steps(key).values()]
            pruned |= not own and bool(self._store.notes(key.turn, "pruned"))
            author = self._store.author(key.turn, phase) or key.conversation
            if author not in (key.conversation, *key.forked_from):
                own, inherited = [replace(step, certain=False) for step in own], True
            steps += own
        plan = plan_reversal(self._root, steps, contested, spared)
        plan.inherited = inherited
        if pruned:
            plan.warnings.append(
                phrase(
                    "That turn's files are not restored: its checkpoints were pruned, for their "
                    "size or after {kept_days} days.",
                    kept_days=KEPT_DAYS,
                )
            )
        return plan

    def _plan_staging(
        self, keys: Sequence[TurnKey], phase: Phase, plan: UndoPlan
    ) -> list[FileStep]:
        """The way back for each path that nobody has staged, unstaged or committed since."""
        steps = net_steps(step for key in keys for step in self._store.steps(key, phase))
        if not steps or (staged := read_staged(self._project)) is None:
            return []
        kept, reversed_paths = set(plan.kept), {step.path for step in plan.steps}
        return [
            FileStep(step.path, step.after, step.before)
            for step in steps
            if step.after == staged_state(staged.get(step.path))
            and (step.path not in kept if step.certain else step.path in reversed_paths)
        ]

    def _undo_steps(self, key: TurnKey) -> dict[str, FileStep]:
        """Each path's latest. An earlier one holds something that no redo has brought back yet."""
        return {step.path: step for step in self._store.steps(key, "undo")}

    def _carry_out(self, key: TurnKey, phase: Phase, plan: UndoPlan) -> list[str]:
        renamed_folders = carry_out(self._root, self._store, plan)
        self._store.touch_steps(key.turn, phase, (step.path for step in plan.steps))
        try:
            if plan.staging:
                stage(self._project, plan.staging)
        except CodemateError as error:
            plan.staging = []
            plan.warnings.append(phrase("Git's index was not put back: {cause}", cause=error.cause))
        return describe_outcome(plan, renamed_folders)

    def _take_snapshot(self, known: TreeSnapshot, *, follow: bool = False) -> TreeSnapshot:
        files = take_snapshot(self._root, self._store, known, self._own_folders, follow=follow)
        head, stashes = read_head(self._project), read_stashes(self._project)
        return replace(files, head=head, stashes=stashes, finished=time.time_ns())

    def _is_another_watching(self, key: TurnKey) -> bool:
        pids = self._store.other_watchers(key.conversation, self._root)
        if not pids:
            return False

        import psutil

        return any(map(psutil.pid_exists, pids))

    def _known(self) -> TreeSnapshot:
        """The newest snapshot whose files are all in the store."""
        outside_changes = self._store.outside_changes()
        if self._latest is None or outside_changes != self._outside_changes:
            # Another codemate may have dropped what only this one's memory referred to.
            self._latest = self._stored(self._checkout) or TreeSnapshot()
            self._outside_changes = outside_changes
        return self._latest

    def _stored(self, name: str) -> TreeSnapshot | None:
        text = self._store.snapshot(name)
        return TreeSnapshot.from_json(text) if text else None

    def _diff(self, step: FileStep) -> str:
        before, after = (s if s and s.kind != "folder" else None for s in (step.before, step.after))
        if before is None and after is None:
            return ""
        if before and after and before.digest == after.digest and before.kind == after.kind:
            modes = f"Mode of {step.path} changed from {before.mode:o} to {after.mode:o}\n"
            return modes if before.mode != after.mode else ""
        old, new = (self._text(state) if state else None for state in (before, after))
        verb = "changed" if before and after else "created" if after else "deleted"
        if step.watched and is_secrets_file(step.path):  # A diff may end up in a script's log.
            return f"Secrets file {step.path} {verb}\n"
        if (before and old is None) or (after and new is None):
            return f"Binary or large file {step.path} {verb}\n"
        if old == new:
            return f"Line ends or encoding of {step.path} changed\n"
        return unified_diff(FileChange(step.path, old, new))

    def _text(self, state: FileState) -> str | None:
        if state.has_no_copy:
            return None
        content = self._store.content(state)
        if state.kind == "link":
            return f"link to {content.decode('utf-8', 'replace')}\n"
        decoded = decode(content) if len(content) <= MAX_FILE_BYTES else None
        return unify_line_ends(decoded.text) if decoded else None


def _watch_name(key: TurnKey, watch: str) -> str:
    return f"{watch} {key.conversation} {key.turn}"


def _missing(entries: Sequence[str], others: Sequence[str]) -> list[str]:
    """The stash entries whose commits are not among those of `others`."""
    commits = {entry.partition(" ")[0] for entry in others}
    return [entry for entry in entries if entry.partition(" ")[0] not in commits]
