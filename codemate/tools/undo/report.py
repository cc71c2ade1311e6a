"""Puts into words what an undo or a redo did, and what it cannot do."""

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from codemate.tools.undo.plan import UndoPlan
from codemate.translation import phrase
from codemate.workspace.text import join_some


def describe_losses(plan: UndoPlan) -> list[str]:
    """One sentence for each reason why some paths cannot be restored."""
    lost = _topmost(plan.lost)
    unkept, ignored, blocked = (
        join_some([path for path in lost if plan.lost[path] == reason])
        for reason in ("unkept", "ignored", "blocked")
    )
    said = (
        unkept
        and phrase(
            "Cannot be restored, as too large, or unreadable, to keep a copy of: {unkept}.",
            unkept=unkept,
        ),
        ignored
        and phrase(
            "Cannot be restored, as no copy is kept of build output or of large ignored "
            "files and folders: {ignored}.",
            ignored=ignored,
        ),
        blocked
        and phrase(
            "Cannot be restored, as a file or a link is where a folder was, and only "
            "`force` moves it aside: {blocked}.",
            blocked=blocked,
        ),
    )
    return list(filter(None, said))


def describe_preview(plan: UndoPlan) -> list[str]:
    """Every file that the plan would change."""
    steps = [step for step in plan.steps if not step.is_folder]
    restored = join_some([step.path for step in steps if step.after], 50)
    removed = join_some([step.path for step in steps if not step.after], 50)
    said = (
        restored and phrase("Would restore {restored}.", restored=restored),
        removed and phrase("Would remove {removed}.", removed=removed),
    )
    sentences = list(filter(None, said))
    return [
        *(sentences or [phrase("No file would change.")]),
        *describe_losses(plan),
        *plan.warnings,
    ]


def describe_outcome(plan: UndoPlan, renamed_folders: Mapping[str, str]) -> list[str]:
    files = [step for step in plan.reversals if not step.is_folder]
    returned = {move.target for move in plan.moves_back}
    aside = {move.source: move.target for move in plan.moves_aside} | dict(renamed_folders)
    restored = join_some([step.path for step in files if step.after])
    removed = join_some([s.path for s in files if not s.after and s.path not in returned])
    moved = join_some(
        [
            phrase("{source} back to {target}", source=move.source, target=move.target)
            for move in plan.moves_back
        ]
    )
    staged = join_some([step.path for step in plan.staging])
    stashed = join_some([entry.partition(" ")[2] for entry in plan.stashes])
    renamed = join_some(
        [
            phrase("{source} to {target}", source=source, target=target)
            for source, target in aside.items()
        ]
    )
    kept, left, lost = map(join_some, (plan.kept, plan.left, _topmost(plan.lost)))
    said = (
        restored and phrase("Restored {restored}.", restored=restored),
        removed and phrase("Removed {removed}.", removed=removed),
        moved and phrase("Moved {moved}.", moved=moved),
        staged and phrase("Put back in git's index: {staged}.", staged=staged),
        stashed and phrase("Put back in git's stash: {stashed}.", stashed=stashed),
        kept and phrase("Kept your changes to {kept}.", kept=kept),
        left and phrase("Left in place, as there may be no other copy: {left}.", left=left),
        renamed and phrase("Renamed, as there may be no other copy: {renamed}.", renamed=renamed),
        lost and phrase("Not restored: {lost}.", lost=lost),
    )
    sentences = list(filter(None, said))
    if plan.warnings:
        return [*sentences, *plan.warnings]
    if not sentences and plan.ran_commands:
        return [
            phrase(
                "No file of the project needed restoring; what its commands did elsewhere stays."
            )
        ]
    return sentences or [phrase("No file needed restoring.")]


def _topmost(paths: Iterable[str]) -> list[str]:
    """A folder stands for what is in it."""
    named = set(paths)
    return sorted(p for p in named if named.isdisjoint(map(str, PurePosixPath(p).parents)))
