"""The memories that one project can see, and every way to change them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from codemate.errors import CodemateError
from codemate.memory.drafting import clean, draft, objection
from codemate.memory.ledger import Ledger
from codemate.memory.organising import clashing, place, take_over
from codemate.memory.record import Action, Change, Kind, Memory, Origin, Scope, now
from codemate.memory.triggers import without_opening
from codemate.memory.usage import digest, read_usage, write_usage


class MemoryBook(Ledger):
    """Every method blocks on the disk, and is safe to call from a thread."""

    def add(
        self,
        text: str,
        scope: Scope | None = None,
        *,
        via: str = "",
        kind: Kind | None = None,
        origin: Origin = "explicit",
        quote: str = "",
        contradicts: str = "",
    ) -> Change:
        """`via` names the agent or the MCP client that sent it, when the user did not.

        `contradicts` is the id of a memory that a model takes this one to correct.
        """
        text = without_opening(clean(text))
        if reason := objection(text):
            return Change("refused", None, reason)
        new = draft(self.project, text, scope, kind=kind, origin=origin, quote=quote, via=via)
        chosen = scope is not None and origin != "learned"
        change = self.take_in(new, scope_chosen=chosen, contradicts=contradicts)
        if change.action == "merged" and change.memory:
            self.note_use([change.memory])
        return change

    def take_in(self, new: Memory, *, scope_chosen: bool = True, contradicts: str = "") -> Change:
        """Store a whole memory, organised among those that are held."""

        def decide() -> Change:
            policy = self.settings.memory.on_conflict
            return place(
                new,
                self.store.read()[0],
                policy,
                scope_chosen=scope_chosen,
                contradicts=contradicts,
            )

        return self._with_standing(self.transact(decide))

    def transact(self, decide: Callable[[], Change]) -> Change:
        """Run `decide` under the lock, and store the change that it returns."""
        with self.store.locked():
            change = decide()
            notices = self.store.commit(change.before, change.after)
        return replace(change, notes=(*change.notes, *notices))

    def forget(self, memory_id: str) -> Change:
        """Mark as deleted. It can be restored, and is not learned again from the same words."""
        return self._alter(memory_id, "deleted", "", lambda old: replace(old, status="deleted"))

    def archive(self, memory_id: str, reason: str = "") -> Change:
        return self._alter(memory_id, "archived", reason, lambda m: replace(m, status="archived"))

    def restore(self, memory_id: str) -> Change:
        """Make it active again, in the place of whatever replaced or contradicts it."""

        def decide() -> Change:
            old = self.find(memory_id)
            return self._prevail("restored", "", old, replace(old, updated=now()))

        return self.transact(decide)

    def edit(self, memory_id: str, text: str) -> Change:
        text = clean(text)
        if reason := objection(text):
            return Change("refused", None, reason)
        found = self.find(memory_id)
        kind = found.kind if found.kind in ("solution", "todo") else None
        scope = found.scope if found.project == self.project.id else "global"
        fresh = draft(self.project, text, scope, kind=kind)

        def decide() -> Change:
            old = self.find(found.id)
            new = replace(old, text=text, kind=fresh.kind, keywords=fresh.keywords, updated=now())
            new = replace(new, origin="explicit", topic="", evidence=fresh.evidence, rivals=())
            if old.status != "active":
                return Change("edited", new, before=(old,), after=(new,))
            return self._prevail("edited", "", old, new)

        return self.transact(decide)

    def pin(self, memory_id: str, *, pinned: bool = True) -> Change:
        """A pinned memory is sent first, and never archived."""
        reason = "Pinned" if pinned else "Unpinned"
        return self._alter(memory_id, "edited", reason, lambda old: replace(old, pinned=pinned))

    def change_scope(self, memory_id: str, scope: Scope | None = None) -> Change:
        """Move it to `scope`; to the other scope when that is None."""

        def decide() -> Change:
            old = self.find(memory_id)
            wanted = scope or ("project" if old.scope == "global" else "global")
            home = self.project.id if wanted == "project" else ""
            new = replace(old, scope=wanted, project=home, shared=False, topic="", updated=now())
            if old.status != "active":
                return Change("edited", new, "Moved", (old,), (new,))
            return self._prevail("edited", "Moved", old, new)

        return self.transact(decide)

    def share(self, memory_id: str, *, shared: bool = True) -> Change:
        """Move one of this project's memories to the repository's file, or back out of it."""

        def move(old: Memory) -> Memory:
            if old.project != self.project.id or old.status != "active":
                raise CodemateError(
                    "Only an active memory of this project can be shared.",
                    "Restore it or change its scope first.",
                )
            # The user's own words, and ids that mean nothing to the team, stay out of git.
            return replace(old, shared=shared, quote="", via="", topic="", replaces=(), rivals=())

        return self._alter(memory_id, "edited", "Moved", move)

    def settle(self, memory_id: str, *, keep_both: bool = False) -> Change:
        """End a possible conflict: keep this memory alone, or keep it and its rivals."""

        def decide() -> Change:
            old = self.find(memory_id)
            rivals = [
                other
                for other in self.store.read(everywhere=True)[0]
                if other.status == "active" and (other.id in old.rivals or old.id in other.rivals)
            ]
            if not rivals:
                raise CodemateError("That memory is in no conflict.", "There is nothing to settle.")
            cleared = [replace(m, rivals=tuple(r for r in m.rivals if r != old.id)) for m in rivals]
            kept = replace(old, rivals=())
            after = (kept, *cleared) if keep_both else take_over(kept, cleared)
            reason = "Kept both" if keep_both else "Kept"
            return Change("edited", after[0], reason, (old, *rivals), after)

        return self.transact(decide)

    def purge(self, memory_id: str) -> Change:
        """Remove it from its file. Only a digest stays, so that it is not learned again."""

        def decide() -> Change:
            old = self.find(memory_id)
            folder = self.project.data_folder if old.shared else self.store.holding(old).path.parent
            usage = read_usage(folder)
            usage.purged += [digest(words) for words in (old.text, old.quote) if words]
            write_usage(folder, usage)
            return Change("purged", old, before=(old,))

        return self.transact(decide)

    def undo(self, change: Change) -> Change:
        """Put back what `change` replaced. A memory that it added is marked as deleted."""
        if change.memory is None or change.action == "purged":
            raise CodemateError("That cannot be undone.", "Nothing was changed.")
        subject = change.memory

        def decide() -> Change:
            held = {memory.id: memory for memory in self.store.read(everywhere=True)[0]}
            earlier = {memory.id: memory for memory in change.before}
            current = [held[memory.id] for memory in change.after if memory.id in held]
            back = [earlier.get(m.id) or replace(m, status="deleted") for m in current]
            action: Action = "restored" if subject.id in earlier else "deleted"
            shown = next((memory for memory in back if memory.id == subject.id), subject)
            return Change(action, shown, "Undone", tuple(current), tuple(back))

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

    def _prevail(self, action: Action, reason: str, old: Memory, new: Memory) -> Change:
        """The user acted on this very memory, so it wins whatever `on_conflict` says."""
        losers = clashing(new, self.store.read(everywhere=True)[0])
        after = take_over(new, losers)
        notes = tuple(f"replaces “{loser.text}”" for loser in losers)
        return Change(action, after[0], reason, (old, *losers), after, notes)

    def _with_standing(self, change: Change) -> Change:
        """Say at once when a rule keeps the new memory from being used."""
        if change.memory is None:
            return change
        memory = self.survey.annotate([change.memory])[0]
        memory = replace(memory, rivals=change.memory.rivals)
        notes = (f"withheld: it {memory.withheld}",) if memory.withheld else ()
        return replace(change, memory=memory, notes=(*change.notes, *notes))
