"""`@workspace` answers from the repository's own code."""

from codemate.agents.agent import agent
from codemate.agents.turn import Turn


@agent(description="Answers from this repository's code, with sources")
async def workspace(turn: Turn) -> None:
    await turn.answer(retrieval="always")
