"""One conversation, with its mode, its model and what it has been allowed."""

from copy import copy
from functools import partial

from codemate.engine.checkout import Checkout
from codemate.engine.conversation.conversation import Conversation
from codemate.engine.events import Inbox, Notice, StatusChanged
from codemate.memory.recall.prompt import MemoryPromptBuilder
from codemate.models.chat import ChatModel, ModelInfo
from codemate.models.providers.selection import ModelChoice
from codemate.settings.live import SessionSettings
from codemate.settings.schema import Settings
from codemate.tools.permissions.gate import Permissions
from codemate.tools.shell.background import JobEnded, JobTable
from codemate.workspace.secrets import mask


class Session:
    """A conversation for its whole life."""

    def __init__(
        self, checkout: Checkout, conversation: Conversation, model: ChatModel | None = None
    ) -> None:
        self.checkout = checkout
        self.project = checkout.project
        self.live = SessionSettings(checkout.live)
        self.inbox = Inbox()
        self.jobs = _new_jobs(self.inbox)
        self.model = model
        self.model_choice = ModelChoice(self.settings.model)
        self._corrected: dict[str, ModelInfo] = {}
        self._begin(conversation)

    def followed_by(self, conversation: Conversation) -> "Session":
        """One to take its place, as after `/clear`, with its mode, model and running commands."""
        later = copy(self)
        later._begin(conversation)
        return later

    def _begin(self, conversation: Conversation) -> None:
        """All that belongs to one conversation alone."""
        self.conversation = conversation
        self.permissions = Permissions(self.checkout.rules, self.live, self._set_mode)
        self.memory_prompts = MemoryPromptBuilder(self.checkout.memories)
        self.context_used = 0.0  # The share of the model's window that the conversation fills.
        self.news: list[str] = []  # What the model has yet to be told.
        self.jobs.take_ended()  # That was news for an earlier conversation.

    @property
    def settings(self) -> Settings:
        return self.live()

    def claim(self) -> None:
        """Become the one writer of the conversation's file, or else go on in a copy."""
        if (journal := self.conversation.journal) and (notice := journal.claim()):
            self.inbox.warn(notice)

    def release(self) -> None:
        if self.conversation.journal:
            self.conversation.journal.release()

    def tell_model(self, news: str) -> None:
        """Send `news` with the next request, whether in this turn or a later one."""
        self.news.append(mask(news))

    async def gauge_context(self, info: ModelInfo | None = None) -> None:
        """Bring `context_used` up to date, for `info` or else for the user's model."""
        if info := info or (await self.describe(self.model) if self.model else None):
            self.context_used = min(self.conversation.request_tokens() / info.window, 1)
            self.inbox.announce(StatusChanged())

    async def use_model(self, choice: ModelChoice, model: ChatModel | None) -> None:
        previous, self.model, self.model_choice = self.model, model, choice
        self._corrected.pop(choice.name, None)
        self.inbox.announce(StatusChanged())
        if previous:
            await previous.close()

    async def describe(self, model: ChatModel) -> ModelInfo:
        """What the model can do, as corrected by its server's refusals."""
        return self._corrected.get(model.name) or await model.describe()

    def correct(self, info: ModelInfo) -> None:
        """Remember that the model can do less than was thought."""
        self._corrected[info.name] = info

    async def close(self) -> None:
        """End the commands that still run, and let go of the conversation and the model."""
        await self.jobs.close()
        self.release()
        if self.model:
            await self.model.close()

    def _set_mode(self, name: str) -> None:
        self.live.set("mode", name)
        self.inbox.announce(StatusChanged())


def _new_jobs(inbox: Inbox) -> JobTable:
    def report(ended: JobEnded) -> None:
        inbox.announce(Notice(ended.notice, "warning" if ended.status else "info"))

    return JobTable(report, partial(inbox.announce, StatusChanged()))
