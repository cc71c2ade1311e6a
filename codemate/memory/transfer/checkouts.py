"""Takes memories over from an earlier copy or clone of this repository."""

from dataclasses import dataclass

from codemate.errors import CodemateError
from codemate.memory.memories import Memories
from codemate.memory.record import Change, Memory
from codemate.translation import phrase
from codemate.workspace.identity import last_seen, relatives


@dataclass(frozen=True)
class RelatedCheckout:
    """The memories of a project that this one is a copy or a new clone of."""

    place: str
    memories: tuple[Memory, ...]

    def describe(self) -> str:
        return phrase(
            "An earlier checkout of this repository, {place}, has {count} memory.",
            "An earlier checkout of this repository, {place}, has {count} memories.",
            place=self.place,
            count=len(self.memories),
        )


def find_related_checkout(memories: Memories) -> RelatedCheckout | None:
    """The relative with the most memories that this project lacks."""
    project = memories.project
    held = {memory.text for memory in memories.store.read()[0]}
    related = relatives(project.id, project.git_folder, project.folders)
    everything = memories.store.read(everywhere=True)[0] if related else []
    found = []
    for relative in related:
        listed = [memory for memory in everything if memory.project == relative]
        fresh = [m for m in listed if m.status == "active" and not m.topic and m.text not in held]
        if fresh:
            found.append(RelatedCheckout(last_seen(relative, project.folders), tuple(fresh)))
    return max(found, key=lambda checkout: len(checkout.memories), default=None)


def adopt(memories: Memories) -> list[Change]:
    """Copy the relative's memories; it keeps its own."""
    from codemate.memory.transfer.files import take_copies  # Each start loads this module.

    checkout = find_related_checkout(memories)
    if checkout is None:
        raise CodemateError(
            "No earlier copy or clone of this repository has memories that it lacks.",
            "`codemate memory export` there and `import` here carry them between any two.",
        )
    return take_copies(memories, checkout.memories, checkout.place)
