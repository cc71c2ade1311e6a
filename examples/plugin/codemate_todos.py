"""`@todos` ranks a repository's TODO comments, with a tool of its own."""

from datetime import date

from codemate import Attachment, Turn, agent, tool


@tool(read_only=True)
def days_until(deadline: date) -> int:
    """Count the days from today to a deadline; negative when it has passed."""
    return (deadline - date.today()).days


@agent
async def todos(turn: Turn):
    """Says which TODO comments to deal with first"""
    found = await turn.call("grep", pattern=r"\b(TODO|FIXME)\b")
    await turn.answer(
        turn.prompt or "Which of these should I deal with first?",
        instructions="Rank TODO comments by risk and by deadline. Cite each as `path:line`.",
        attachments=[Attachment("TODO comments", found.text)],
        tools=[days_until, "read_file"],
    )
