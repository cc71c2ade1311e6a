import pytest

from codemate.models.scripted import call
from codemate.tools.tool import ToolContext
from tests.support.turns import User


class Agent:
    """Calls an assistant's tools directly, inside one turn, and keeps what the user saw."""

    def __init__(self, assistant, user):
        self.assistant = assistant
        self.toolbox = assistant.session.toolbox
        self.user = user
        self.live = []
        conversation = assistant.session.conversation
        self.toolbox.begin_turn(conversation.id, conversation.begin_turn("do it").id)

    async def __call__(self, name, /, *, tokens=6_000, said="", **arguments):
        context = ToolContext("call_1", self.user, self.live.append, said, tokens)
        return await self.toolbox.call(call(name, **arguments), context)

    @property
    def asked(self):
        return self.user.asked


@pytest.fixture
def agent(start):
    """`agent(mode, *decisions)` opens the tools, with a user who says yes unless told otherwise."""

    def agent(mode="agent", *decisions, user=None, settings=None, **options):
        assistant = start(flags={"mode": mode, **(settings or {})}, **options)
        return Agent(assistant, user or User(*(decisions or [True])))

    return agent
