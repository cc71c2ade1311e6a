"""`@git /commit`: drafts the message, then commits through the usual approval."""

import re

from codemate import CodemateError, Turn
from codemate.agents.builtin.git.changes import Changes, collect_changes, excluding
from codemate.agents.builtin.prompts import prompt

_HOOKS_TIMEOUT = 600


async def commit(turn: Turn) -> dict[str, object]:
    """Commits what is staged; when nothing is, every change but the files that hold secrets."""
    staged = bool(await turn.git("diff", "--cached", "--name-only"))
    changes = await collect_changes(turn, staged_only=staged)
    secrets = ", ".join(changes.secrets)
    if secrets and staged:
        raise CodemateError(
            f"These staged files may hold secrets: {secrets}.",
            "Unstage them with `git restore --staged`, or commit them yourself.",
        )
    if secrets:
        turn.warn(f"Left out, as they may hold secrets: {secrets}.")
    if not changes.paths:
        turn.say("There is nothing to commit.")
        return {"committed": False}
    if re.search(r"^\+.*\[redacted\]", changes.diff, re.MULTILINE):
        turn.warn("A new line seems to hold a credential. Check the changes before you approve.")
    message = await _draft(turn, changes)
    turn.say(f"````text\n{message}\n````\n\n{_scope(changes, staged=staged)}\n\n")
    if not await _may_run_hooks(turn):
        turn.say("Nothing was committed.")
        return {"committed": False, "message": message}
    outcome = await turn.run(_commands(changes, message, staged=staged), timeout=_HOOKS_TIMEOUT)
    if outcome.ok:
        turn.say(f"Committed as `{(await turn.git('rev-parse', '--short', 'HEAD')).strip()}`.")
    elif outcome.declined:
        turn.say("Nothing was committed.")
    else:
        raise CodemateError("The commit did not go through.", outcome.text[-500:])
    return {"committed": outcome.ok, "message": message}


async def _draft(turn: Turn, changes: Changes) -> str:
    if not turn.has_model:
        if not turn.prompt:
            raise CodemateError(
                "No model is connected to draft the message.",
                "Give it yourself, as in `@git /commit Fix the total`, or choose one with /model.",
            )
        return turn.prompt
    turn.progress("Drafting the message")
    memories = await turn.recall("git commit message style", k=5)
    sections = {
        "Recent subjects": await turn.git("log", "--ignore-missing", "-10", "--format=%s", "HEAD"),
        "The user's preferences": "\n".join(memory.text for memory in memories),
        "Changes": changes.diff,
        "The user's note": turn.prompt,
    }
    request = "\n\n".join(f"{title}:\n{text}" for title, text in sections.items() if text)
    reply = (await turn.chat(request, system=prompt("git_commit"), show=False)).strip()
    fenced = re.search(r"^```\w*\n(.*?)\n```", reply, re.DOTALL | re.MULTILINE)
    if message := (fenced[1] if fenced else reply).strip():
        return message
    raise CodemateError("The model wrote no message.", "Try again.")


def _scope(changes: Changes, *, staged: bool) -> str:
    names = [f"`{path}`" + (" (new)" if path in changes.new else "") for path in changes.paths[:20]]
    more = f" and {len(changes.paths) - 20} more" if len(changes.paths) > 20 else ""
    lead = "Staged" if staged else "Nothing is staged, so this takes"
    return f"{lead}: {', '.join(names)}{more}."


async def _may_run_hooks(turn: Turn) -> bool:
    """Skipping a hook or a filter would change what is committed, so the user decides."""
    programs = await turn.untrusted_programs()
    return not programs or await turn.confirm(
        "This folder is not trusted. Let the commit run its own programs?", "\n".join(programs)
    )


def _commands(changes: Changes, message: str, *, staged: bool) -> list[list[str]]:
    paragraphs = re.split(r"\n\s*\n", message)
    steps = [["git", "commit", *(part for text in paragraphs for part in ("-m", text))]]
    if not staged:
        spared = ["--", ".", *excluding(list(changes.secrets))] if changes.secrets else []
        steps.insert(0, ["git", "add", "--all", *spared])
    return steps
