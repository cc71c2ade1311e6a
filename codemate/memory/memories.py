"""The memories that one project can see, and every way to change them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from codemate.errors import CodemateError
from codemate.memory.check import Check, read_check, usable_checks
from codemate.memory.draft import clean, draft, rejection_reason
from codemate.memory.language.inference import stated_scope
from codemate.memory.learning import pending
from codemate.memory.learning.triggers import only_points, without_opening
from codemate.memory.recall.ranking import Ranked, rank, searchable, shorten
from codemate.memory.reconcile import (
    clashing,
    place,
    place_together,
    side_by_side,
    take_over,
    with_released,
)
from codemate.memory.record import DUE, Action, Change, Kind, Memory, Origin, Scope, mark, now
from codemate.memory.status import StatusResolver
from codemate.memory.store.files import MemoryStore
from codemate.memory.store.purges import holds_marked, purge_marks
from codemate.memory.store.rejected import read_rejected, write_rejected
from codemate.memory.store.usage import check_usage, read_usage, write_usage
from codemate.settings.schema import Settings, SettingsSource, current
from codemate.translation import phrase
from codemate.workspace.project import Project

if TYPE_CHECKING:
    from codemate.memory.recall.semantic import SemanticIndex

log = logging.getLogger(__name__)


class Memories:
    """The global memories and those of one project. A file that does not parse is left out.

    Every method blocks on the disk, and is safe to call from a thread.
    """

    def __init__(self, project: Project, settings: SettingsSource) -> None:
        self.project = project
        self._settings = settings
        self.store = MemoryStore(project)
        self.status_resolver = StatusResolver(project, settings)
        self.named_problems: set[str] = set()  # The wrong checks that the user has been told of.
        self._semantic_indexes: dict[str, SemanticIndex] = {}

    @property
    def settings(self) -> Settings:
        return current(self._settings)

    # Reading

    def path(self, scope: Scope) -> Path:
        return (self.store.personal if scope == "global" else self.store.local).path

    def listing(self, *, everywhere: bool = False) -> list[Memory]:
        """This project's and the global memories, of any status; or those of every project."""
        return self.status_resolver.annotate(self.store.read(everywhere=everywhere)[0])

    def applicable(self) -> list[Memory]:
        """The active memories that apply in this project."""
        return [memory for memory in self.listing() if memory.applies]

    def checks(self) -> tuple[list[tuple[Memory, Check]], list[str]]:
        """The checks that apply here, and a sentence on each that is wrong."""
        has_any = any(memory.is_checked for memory in self.store.read()[0])
        return usable_checks(self.applicable() if has_any else ())

    def problems(self, *, everywhere: bool = False) -> list[CodemateError]:
        """What is wrong with the files that cannot be read."""
        problems = self.store.read(everywhere=everywhere)[1]
        for scope in ("global", "project"):
            try:
                check_usage(self.path(scope).parent)
            except CodemateError as error:
                problems.append(error)
        return problems

    def rejected(self) -> list[Memory]:
        """What a model proposed in this project and code turned down, oldest first."""
        return read_rejected(self.project)

    def find(self, wanted: str) -> Memory:
        """The memory, as stored, whose id is or starts with `wanted`."""
        memories, problems = self.store.read(everywhere=True)
        matches = [memory for memory in memories if memory.id == wanted] or [
            memory for memory in memories if wanted and memory.id.startswith(wanted.lower())
        ]
        if len(matches) > 1:
            raise CodemateError(f"{len(matches)} memories match {wanted}.", "Give more of the id.")
        if not matches:
            fix = str(problems[0]) if problems else "See `codemate memory list --all`."
            raise CodemateError(f"No memory has the id {wanted}.", fix)
        return matches[0]

    def recall(self, request: str, k: int = 10, *, wait: bool = False) -> list[Memory]:
        """Applicable memories, the most relevant to `request` first.

        The embedding models load in the background and join in when ready, unless one must `wait`.
        """
        memories = self.applicable()
        if wait or len(memories) > k:
            self._open_models([request, *(memory.text for memory in memories)])
        ranked = self.rank(request, memories, wait=wait)[:k]
        return [replace(found.memory, relevant=found.relevant) for found in ranked]

    def nearest(self, text: str, memories: Sequence[Memory], k: int) -> list[Memory]:
        """The `k` of `memories` that are most like `text`. Waits for the embedding models."""
        if len(memories) <= k:
            return list(memories)
        self._open_models([text, *(memory.text for memory in memories)])
        return [found.memory for found in self.rank(text, memories, wait=True)[:k]]

    def rank(self, request: str, memories: Sequence[Memory], *, wait: bool = False) -> list[Ranked]:
        """Uses the embedding models that `warm` or `recall` has opened, and opens none."""
        texts = [searchable(memory) for memory in memories]
        models = list(self._semantic_indexes.values()) if texts else []
        rows = (model.similarities(shorten(request), texts, wait=wait) for model in models)
        return rank(request, memories, [row for row in rows if row])

    def warm(self, request: str = "") -> None:
        """Start to load the embedding models, and to embed the memories, in the background."""
        if memories := self.applicable():
            self._open_models([request, *(memory.text for memory in memories)])
            for model in list(self._semantic_indexes.values()):
                model.prepare([searchable(memory) for memory in memories])

    def model_problems(self) -> list[str]:
        return [model.problem for model in self._semantic_indexes.values() if model.problem]

    def note_use(self, memories: Sequence[Memory] = (), *, caught: bool = False) -> None:
        """Count one use of each of `memories`, and today as a day on which codemate ran here.

        With `caught`, each use was a line that the memory's check found.
        """
        today = date.today().isoformat()
        folders = {scope: self.path(scope).parent for scope in get_args(Scope)}
        if not memories and all(today in read_usage(one).days for one in folders.values()):
            return
        try:
            with self.store.locked():
                for scope, folder in folders.items():
                    usage = read_usage(folder)
                    used = [memory.id for memory in memories if memory.scope == scope]
                    if used or today not in usage.days:
                        usage.days = sorted({*usage.days, today})
                        usage.count(used)
                        for memory_id in used if caught else ():
                            usage.count_catch(memory_id)
                        write_usage(folder, usage)
        except CodemateError as error:
            log.warning("Uses were not counted: %s", error)

    def was_purged(self, *texts: str) -> bool:
        """Whether one of `texts` holds the text or the quote of a memory that the user purged."""
        marks = self.purged()
        return any(holds_marked(text, marks) for text in texts)

    def purged(self) -> set[str]:
        """The marks that purges have left."""
        folders = (self.path("global").parent, self.path("project").parent)
        return {mark for folder in folders for mark in read_usage(folder).purged}

    def close(self) -> None:
        for model in self._semantic_indexes.values():
            model.close()
        self._semantic_indexes = {}

    # Changing

    def add(
        self,
        text: str,
        scope: Scope | None = None,
        *,
        via: str = "",
        kind: Kind | None = None,
        origin: Origin = "explicit",
        quote: str = "",
        turn: str = "",
        rivals: Sequence[Memory] = (),
    ) -> Change:
        """`via` names the agent or the MCP client that sent it, when the user did not.

        `rivals` are memories that a model takes it to contradict.
        """
        text = without_opening(clean(text))
        if reason := rejection_reason(text):
            return Change("refused", None, reason)
        if only_points(text):
            reason = phrase("it only points at something else. Say the thing itself.")
            return Change("refused", None, reason)
        new = draft(self.project, text, scope, kind=kind, origin=origin, quote=quote, via=via)
        if origin == "learned" and not stated_scope(f"{text}\n{quote}"):
            new = replace(new, guessed_in=self.project.id)  # It was a model that chose.
        change = self.insert(replace(new, turn=turn, rivals=tuple(one.id for one in rivals)))
        if change.action == "merged" and change.memory:
            self.note_use([change.memory])
        return change

    def insert(self, new: Memory) -> Change:
        """Store a whole memory, organised among those that are held."""
        policy = self.settings.memory.on_conflict
        change = self.transact(lambda: place(new, self.store.read()[0], policy))
        return self._with_standing([change])[0]

    def insert_together(self, news: Sequence[Memory]) -> list[Change]:
        """The same for the items of one file, none of which replaces another."""
        policy = self.settings.memory.on_conflict
        changes = self.transact_all(lambda: place_together(news, self.store.read()[0], policy))
        return self._with_standing(changes)

    def transact(self, decide: Callable[[], Change]) -> Change:
        """Run `decide` under the lock, and store the change that it returns."""
        return self.transact_all(lambda: [decide()])[0]

    def transact_all(self, decide: Callable[[], Sequence[Change]]) -> list[Change]:
        """The same for several changes, each made after the one before it, with one write."""
        with self.store.locked():
            changes = list(decide())
            after = {memory.id: memory for change in changes for memory in change.after}
            before = [memory for change in changes for memory in change.before]
            if notices := self.store.commit(before, list(after.values())):
                changes[-1] = replace(changes[-1], notes=(*changes[-1].notes, *notices))
        return changes

    def forget(self, memory_id: str) -> Change:
        """Mark as deleted. It can be restored, and is not learned again from the same words."""

        def decide() -> Change:
            before = self._with_other_wordings(self.find(memory_id))
            after = tuple(replace(memory, status="deleted") for memory in before)
            return Change("deleted", after[0], "", before, after)

        return self.transact(decide)

    def archive(self, memory_id: str, reason: str = "", turn: str = "") -> Change:
        """`turn` is the one that finished a task."""
        archive = partial(replace, status="archived", turn=turn)
        return self._alter(memory_id, "archived", reason, archive)

    def retire(self, memory_id: str) -> Change:
        """It has turned out to be wrong, or no longer holds."""
        change = self._alter(
            memory_id, "archived", "Retired", partial(replace, status="superseded")
        )
        return replace(change, by_review=True)

    def restore(self, memory_id: str) -> Change:
        """Make it apply again, in the place of whatever replaced or contradicts it.

        That also keeps a proposal that was rejected, and overrules a review that withheld it.
        """
        if proposal := self._rejected(memory_id):
            change = self.add(
                proposal.text, proposal.scope, kind=proposal.kind, quote=proposal.quote
            )
            self._drop_rejected(lambda one: one.id == proposal.id)
            return change

        def decide() -> Change:
            old = self.find(memory_id)
            change = self._supersede(
                "restored", "", old, replace(old, updated=now(), breaks=(), turn="")
            )
            own = mark(old.text)
            above = [memory for memory in self.store.read()[0] if own in memory.overrides]
            above = [memory for memory in above if memory not in change.before]
            level = [replace(m, overrides=tuple(o for o in m.overrides if o != own)) for m in above]
            return replace(change, before=(*change.before, *above), after=(*change.after, *level))

        return self._with_standing([self.transact(decide)])[0]

    def edit(self, memory_id: str, text: str) -> Change:
        text = clean(text)
        if reason := rejection_reason(text):
            return Change("refused", None, reason)
        found = self.find(memory_id)
        kind = found.kind if found.kind in ("solution", "todo") else None
        scope = found.scope if found.project == self.project.id else "global"
        fresh = draft(self.project, text, scope, kind=kind)

        def decide() -> Change:
            old = self.find(found.id)
            new = replace(old, text=text, kind=fresh.kind, keywords=fresh.keywords, updated=now())
            new = replace(new, origin="explicit", topic="", evidence=fresh.evidence, rivals=())
            if text != old.text:
                reviewed = "" if old.shared else DUE
                new = replace(new.unlinked(), replaces=old.replaces, reviewed=reviewed)
            if old.status != "active":
                return Change("edited", new, before=(old,), after=(new,))
            return self._supersede("edited", "", old, new)

        return self.transact(decide)

    def pin(self, memory_id: str, *, pinned: bool = True) -> Change:
        """A pinned memory is sent first, and never archived."""
        reason = phrase("Pinned") if pinned else phrase("Unpinned")
        return self._alter(memory_id, "edited", reason, lambda old: replace(old, pinned=pinned))

    def set_check(self, memory_id: str, table: Mapping[str, Any]) -> Change:
        """An empty `table` removes the check. One that fails its examples is an error."""
        if table:
            read_check(table)
        reason = phrase("Check saved") if table else phrase("Check removed")
        return self._alter(memory_id, "edited", reason, lambda m: replace(m, check=table or None))

    def switch_check(self, memory_id: str, *, on: bool) -> Change:
        def switch(old: Memory) -> Memory:
            if not isinstance(old.check, Mapping):
                raise CodemateError("That memory has no check to switch.", "Write one first.")
            table = {key: value for key, value in old.check.items() if key != "off"}
            return replace(old, check=table if on else table | {"off": True})

        return self._alter(
            memory_id, "edited", phrase("Check on") if on else phrase("Check off"), switch
        )

    def change_scope(self, memory_id: str, scope: Scope | None = None) -> Change:
        """Move it to `scope`; to the other scope when that is None."""

        def decide() -> Change:
            old = self.find(memory_id)
            wanted = scope or ("project" if old.scope == "global" else "global")
            home = self.project.id if wanted == "project" else ""
            new = replace(old, scope=wanted, project=home, shared=False, topic="", updated=now())
            new = replace(new, guessed_in="")
            if old.status != "active":
                return Change("edited", new, phrase("Moved"), (old,), (new,))
            return with_released(
                self._supersede("edited", phrase("Moved"), old, new), self.store.read()[0]
            )

        return self.transact(decide)

    def share(self, memory_id: str, *, shared: bool = True) -> Change:
        """Move one of this project's memories to the repository's file, or back out of it."""

        def move(old: Memory) -> Memory:
            if old.project != self.project.id or old.status != "active":
                raise CodemateError(
                    phrase("Only an active memory of this project can be shared."),
                    phrase("Restore it or change its scope first."),
                )
            # The user's own words, and ids that mean nothing to the team, stay out of git.
            plain = replace(
                old.unlinked(), quote="", via="", topic="", turn="", check=old.own_check
            )
            return replace(plain, shared=shared, guessed_in="", reviewed="", examined=False)

        return self._alter(memory_id, "edited", phrase("Moved"), move)

    def settle(self, memory_id: str, *, keep_both: bool = False) -> Change:
        """End a possible conflict: keep this memory alone, or keep it and its rivals.

        Keeping both also brings a superseded memory back beside the one that replaced it.
        """

        def decide() -> Change:
            old = self.find(memory_id)
            active = [m for m in self.store.read(everywhere=True)[0] if m.status == "active"]
            if keep_both and old.status == "superseded":
                successors = [other for other in active if old.id in other.replaces]
                both = side_by_side([replace(old, status="active"), *successors])
                return Change("restored", both[0], phrase("Kept both"), (old, *successors), both)
            rivals = [other for other in active if other.id in old.rivals or old.id in other.rivals]
            if not rivals:
                raise CodemateError("That memory is in no conflict.", "There is nothing to settle.")
            cleared = [replace(m, rivals=tuple(r for r in m.rivals if r != old.id)) for m in rivals]
            kept = replace(old, rivals=())
            after = side_by_side([kept, *cleared]) if keep_both else take_over(kept, cleared)
            reason = phrase("Kept both") if keep_both else phrase("Kept")
            return Change("edited", after[0], reason, (old, *rivals), after)

        return self.transact(decide)

    def purge(self, memory_id: str) -> Change:
        """Remove it from its file. Only a digest stays, so that it is not learned again."""

        def decide() -> Change:
            old = self.find(memory_id)
            folder = self.project.data_folder if old.shared else self.store.holding(old).path.parent
            check_usage(folder)
            usage = read_usage(folder)
            gone = self._with_other_wordings(old)
            words = [words for memory in gone for words in (memory.text, memory.quote) if words]
            usage.purged += [one for text in words for one in purge_marks(text)]
            write_usage(folder, usage)
            return Change("purged", old, before=gone)

        if proposal := self._rejected(memory_id):
            self._drop_rejected(lambda one: one.id == proposal.id)
            return Change("purged", proposal, phrase("Dismissed"))
        change = self.transact(decide)
        is_purged = partial(holds_marked, marks=self.purged())
        self._drop_rejected(lambda one: is_purged(one.text) or is_purged(one.quote))
        pending.discard([one for one in pending.waiting(self.project) if is_purged(one.words)])
        return change

    def undo(self, change: Change) -> Change:
        """Put back what `change` replaced, unless that has been changed again since.

        A memory that it added is marked as deleted.
        """
        if change.memory is None or change.action == "purged":
            raise CodemateError(phrase("That cannot be undone."), phrase("Nothing was changed."))
        subject = change.memory

        def decide() -> Change:
            held = {memory.id: memory for memory in self.store.read(everywhere=True)[0]}
            earlier = {memory.id: memory for memory in change.before}
            made = [memory for memory in change.after if memory.id in held]
            current = [held[memory.id] for memory in made]
            back = [_reverted(held[m.id], m, earlier.get(m.id)) for m in made]
            action: Action = "restored" if subject.id in earlier else "deleted"
            shown = next((memory for memory in back if memory.id == subject.id), subject)
            return Change(action, shown, phrase("Undone"), tuple(current), tuple(back))

        return self.transact(decide)

    def file_to_edit(self, memory: Memory | None) -> Path:
        """The file that holds `memory`; for None the global one, created if it is missing."""
        file = self.store.holding(memory) if memory else self.store.personal
        with self.store.locked():
            if not file.path.exists():
                file.write([], file.path.parent)
        return file.path

    def _alter(
        self, memory_id: str, action: Action, reason: str, alter: Callable[[Memory], Memory]
    ) -> Change:
        def decide() -> Change:
            old = self.find(memory_id)
            new = alter(old)
            return Change(action, new, reason, (old,), (new,))

        return self.transact(decide)

    def _supersede(self, action: Action, reason: str, old: Memory, new: Memory) -> Change:
        """The user acted on this very memory, so it wins whatever `on_conflict` says."""
        losers = clashing(new, self.store.read(everywhere=True)[0])
        after = take_over(new, losers)
        notes = tuple(f"replaces “{loser.text}”" for loser in losers)
        return Change(action, after[0], reason, (old, *losers), after, notes)

    def _with_other_wordings(self, memory: Memory) -> tuple[Memory, ...]:
        merged = (one for one in self.store.read(everywhere=True)[0] if one.id in memory.merged)
        return memory, *(one for one in merged if one.status != "active")

    def _with_standing(self, changes: Sequence[Change]) -> list[Change]:
        """Say at once when a rule keeps a new memory from being used."""
        new = [change.memory for change in changes if change.memory]
        annotated = iter(self.status_resolver.annotate(new))

        def with_standing(change: Change) -> Change:
            if change.memory is None:
                return change
            memory = replace(next(annotated), rivals=change.memory.rivals)
            notes = (
                (phrase("withheld: it {withheld}", withheld=memory.withheld),)
                if memory.withheld
                else ()
            )
            return replace(change, memory=memory, notes=(*change.notes, *notes))

        return [with_standing(change) for change in changes]

    def _rejected(self, wanted: str) -> Memory | None:
        return next((one for one in self.rejected() if wanted and one.id.startswith(wanted)), None)

    def _drop_rejected(self, is_unwanted: Callable[[Memory], bool]) -> None:
        with self.store.locked():
            if any(map(is_unwanted, proposals := self.rejected())):
                write_rejected(self.project, [one for one in proposals if not is_unwanted(one)])

    def _open_models(self, texts: Sequence[str]) -> None:
        from codemate.memory.recall.semantic import SemanticIndex, model_names

        cache = self.project.folders.cache
        for name in model_names(self.settings, texts):
            self._semantic_indexes.setdefault(name, SemanticIndex(name, self.settings, cache))


def _reverted(current: Memory, made: Memory, earlier: Memory | None) -> Memory:
    """`current` with the values of `earlier`, in each field that is still as it was `made`."""
    if earlier is None:
        return replace(current, status="deleted")
    names = (one.name for one in fields(Memory))
    untouched = (name for name in names if getattr(current, name) == getattr(made, name))
    return replace(current, **{name: getattr(earlier, name) for name in untouched})
