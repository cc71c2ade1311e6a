"""Keeps what the model is sent up to date, by adding to it whenever that will do.

A question gets the news since the last one, and the code that the model has not seen. Everything
is built afresh only for one of the reasons in `RewriteReason`.
"""

import asyncio
import logging
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from codemate.engine.claims import asks_for_change
from codemate.engine.context import shown
from codemate.engine.context.budget import budget_for, fit
from codemate.engine.context.compaction import compact_older
from codemate.engine.context.news import (
    as_update,
    changed_earlier_news,
    changed_files_news,
    digests_of,
    mode_news,
    news,
    situation,
    takes_blocks,
    tasks_news,
)
from codemate.engine.context.prompt import Prompt, paragraphs, question_notes
from codemate.engine.context.retrieve import Retrieved
from codemate.engine.context.surroundings import Surroundings
from codemate.engine.conversation.conversation import Conversation
from codemate.engine.conversation.sent import Known, Prefix, RewriteReason
from codemate.engine.events import Emit, MemoriesUsed, Notice, Sources
from codemate.engine.request import Request
from codemate.errors import CodemateError
from codemate.memory.recall.prompt import MemoryPrompt, MemoryPromptBuilder
from codemate.models.chat import ChatModel, ModelInfo, RefusedRequestError
from codemate.models.messages import ToolSpec
from codemate.retrieval.passage import Passage
from codemate.runtime.resources import prompt
from codemate.settings.modes import Mode
from codemate.settings.schema import Settings
from codemate.tools.result import ToolResult
from codemate.tools.toolbox import ToolSet
from codemate.workspace.project import Project
from codemate.workspace.text import digest

log = logging.getLogger(__name__)

_NEARLY_FULL = 0.9  # Shares of the prompt's budget.
_FULL_AGAIN_SOON = 0.6
_SMALLEST_WINDOW = 1_000


@dataclass(frozen=True)
class Code:
    """The code that goes with one question, and the checkout that it is from."""

    attached: tuple[Passage, ...] = ()  # These are in the question's own text.
    pinned: tuple[Passage, ...] = ()
    retrieved: Retrieved = field(default_factory=Retrieved)
    surroundings: Surroundings = field(default_factory=Surroundings)


class ContextBuilder:
    """Prepares each request of one answer. Make it once the question is added."""

    def __init__(
        self,
        conversation: Conversation,
        request: Request,
        code: Code,
        *,
        model: ChatModel | None,
        info: ModelInfo,
        tools: ToolSet,
        memory: MemoryPromptBuilder,
        project: Project,
        settings: Callable[[], Settings],
        emit: Emit,
    ) -> None:
        self.info = info  # Corrected when the server refuses something.
        self._conversation = conversation
        self._request = request
        self._code = code
        self._model = model
        self._tools = tools
        self._memory = memory
        self._settings = settings
        self._emit = emit
        self._project = project
        self._root = project.root
        self._question_at = len(conversation.messages) - 1
        self._gathered: Known | None = None  # The files of `code`, at the first request.
        self._may_compact = True
        self._memory_sent: MemoryPrompt | None = None
        self._whole_memory: MemoryPrompt | None = None
        self.sources = (*code.attached, *code.pinned, *code.retrieved.passages)
        self._has_reported = False

    def takes_blocks(self) -> bool:
        return takes_blocks(self.info, self._tools.tools)

    async def update(self) -> RewriteReason | None:
        """Add what the model has not been told, or say why the request has to be built afresh."""
        if self._gathered is None:
            self._gathered = await asyncio.to_thread(shown.observe, self._root, self.sources)
            return await self._introduce_question()
        self._tell_mode()
        return None

    async def fit_window(self, reason: RewriteReason | None) -> None:
        """Build the request afresh if there is a `reason` to, or if it is too long."""
        limit = budget_for(self.info).prompt
        if reason is None and self._conversation.request_tokens() < _NEARLY_FULL * limit:
            return
        # A rewrite leaves out earlier questions' code, which may be room enough.
        needed = (await self.fresh_prompt(reason)).tokens()
        is_crowded = needed >= (_NEARLY_FULL if reason else _FULL_AGAIN_SOON) * limit
        if is_crowded and await self._compact():
            reason = "compaction"
        if reason or self._conversation.request_tokens() > limit:
            await self._rewrite(reason or "trimming")

    def report_sources(self) -> None:
        """Say once what the answer rests on."""
        if self._has_reported:
            return
        self._has_reported = True
        if self.sources:
            self._conversation.add_sources(self.sources)
            self._emit(Sources(self.sources, self._code.retrieved.terms))
        if self._memory_sent and self._memory_sent.sent:
            self._emit(MemoriesUsed(self._memory_sent.sent))

    async def repair(self, refusal: RefusedRequestError) -> bool:
        """Learn what the model cannot take, and leave that out. False if that would not help."""
        info, prefix = self.info, self._conversation.prefix
        reason: RewriteReason = "model"
        if refusal.part == "tools" and prefix and prefix.tools:
            self.info = replace(info, takes_tools=False)
            told = (
                f"{info.name} takes no tools, so it answers from search and proposes edits as text."
            )
        elif refusal.part == "images" and info.takes_images:
            self.info = replace(info, takes_images=False)
            told = f"{info.name} takes no images, so they are left out."
        elif refusal.part == "length" and info.window > _SMALLEST_WINDOW:
            # The estimate was wrong, so aim below it whatever window the server names.
            window = min(
                refusal.window or info.window, self._conversation.request_tokens() * 9 // 10
            )
            self.info, reason = replace(info, window=max(window, _SMALLEST_WINDOW)), "trimming"
            self._whole_memory = None  # A rules file may no longer fit, and is never cut.
            told = f"The request was too long for {info.name}; sending a shorter one."
        elif refusal.part == "reasoning" and self._replays_reasoning():
            reason, told = (
                "reasoning",
                f"{info.name} refused its earlier reasoning; going on without it.",
            )
        else:
            return False
        self._emit(Notice(told, "warning"))
        await self._rewrite(reason)
        return True

    async def note_shown(self, result: ToolResult) -> ToolResult:
        """Note the code that the model has read or written."""
        if result.edited:
            found = {edit.place.name: digest(edit.before or b"") for edit in result.edited}
            seen = Known(files={edit.place.name: edit.version for edit in result.edited})
        elif passages := result.read_passages:
            seen = await asyncio.to_thread(shown.observe, self._root, passages)
            found = dict(seen.files)
        else:
            return result
        was = self._conversation.known.files
        outdated = [path for path, now in found.items() if was.get(path, now) != now]
        self._conversation.add_known(seen)
        # The new digest would hide that the rest of the file differs from what was shown before.
        warning = changed_earlier_news(outdated)
        return replace(result, text=paragraphs(result.text, warning))

    async def fresh_prompt(self, reason: RewriteReason | None) -> Prompt:
        """The request as a rewrite would build it, before it is made to fit."""
        self._whole_memory = self._whole_memory or await self._recall(None)
        messages, summary = self._conversation.messages, self._conversation.summary
        listed = self._listed_tools(keep_unprovided=reason == "tools")
        question_at, moved_on = self._question_at, await self._changed_since_gathered()
        stale = shown.stale_files(await self._with_changes() | shown.as_stale(moved_on))
        reminders = paragraphs(changed_files_news(stale), tasks_news(self._conversation.tasks))
        return Prompt(
            paragraphs(self._identity(listed), *self._situation(listed).values()),
            self._whole_memory,
            messages[question_at],
            listed,
            summary.text,
            history=tuple(messages[summary.covers : question_at]),
            outline=self._code.retrieved.outline,
            passages=tuple(p for p in self._code.retrieved.passages if p.path not in moved_on),
            pinned=tuple(p for p in self._code.pinned if p.path not in moved_on),
            steps=tuple(messages[max(summary.covers, question_at + 1) :]),
            news="" if self.info.small else reminders,
            for_small_model=self.info.small,
            urging=self._urging(),
        )

    # Adding

    async def _introduce_question(self) -> RewriteReason | None:
        """Put the news and the unseen code around the question, or say why that will not do."""
        known, prefix = self._conversation.known, self._conversation.prefix
        changed = await asyncio.to_thread(shown.changed_files, self._root, known)
        known |= shown.as_stale(changed)
        if prefix is None:
            return "start"
        if reason := self._reason_to_rewrite(prefix, known):
            return reason
        memory = await self._recall(known)
        if memory.is_outdated:
            return "memory"

        told, topics = news(self._situation(prefix.tools), known.topics)
        told = paragraphs(told, memory.rules, changed_files_news(changed))
        code, outline = self._code, self._code.retrieved.outline
        if outline and known.topics.get("outline") == digest(outline):
            outline = ""
        known |= await asyncio.to_thread(shown.observe, self._root, code.attached)
        parts = {
            one: list(shown.unseen(one, known)) for one in (*code.pinned, *code.retrieved.passages)
        }
        new = [part for its_parts in parts.values() for part in its_parts]
        earlier = [one for one in code.retrieved.passages if _length(parts[one]) < _length([one])]
        after = paragraphs(memory.reminder, self._urging())
        notes = question_notes(told, outline, new, earlier, after)
        sent = await self._known(topics | memory.topics, outline, new)
        self._conversation.annotate(notes, _together(shown.as_stale(changed), sent))
        return None

    def _tell_mode(self) -> None:
        """The user may switch modes in mid-turn, or by approving a plan."""
        told, text = self._conversation.known.topics.get("mode"), mode_news(self._mode)
        if told and told != digest(text):
            self._conversation.add_aside(as_update(text))
            self._conversation.add_known(Known(topics={"mode": digest(text)}))

    def _reason_to_rewrite(self, prefix: Prefix, known: Known) -> RewriteReason | None:
        info, conversation = self.info, self._conversation
        pinned = {
            topic.removeprefix("pinned:") for topic in known.topics if topic.startswith("pinned:")
        }
        if info.small:
            return "short window"
        if prefix.summarised != conversation.summary.covers:
            return "compaction"
        if prefix.small or (prefix.model, prefix.images) != (info.name, info.takes_images):
            return "model"
        if prefix.tools != self._listed_tools(keep_unprovided=True):
            return "tools"
        return "trimming" if pinned - set(conversation.pinned) else None  # After /drop.

    # Rewriting

    async def _compact(self) -> bool:
        """A small model only loses its oldest turns. A failure is not repeated in one answer."""
        if self._model is None or self.info.small or not self._may_compact:
            return False
        try:
            return await compact_older(self._conversation, self._model, self.info, self._emit)
        except CodemateError as error:
            self._may_compact = False
            told = f"Older messages are left out, as summarising them failed: {error.cause}"
            self._emit(Notice(told, "warning"))
            return False

    async def _rewrite(self, reason: RewriteReason) -> None:
        log.debug("Rewriting the request: %s", reason)
        conversation, earlier = self._conversation, self._conversation.prefix
        fitted = fit(await self.fresh_prompt(reason), self.info)
        messages, question_at = conversation.messages, self._question_at
        # Fitting drops history and steps from their starts only.
        positions = [
            *range(question_at - len(fitted.history), question_at + 1),
            *range(len(messages) - len(fitted.steps), len(messages)),
        ]
        kept = tuple(
            (at, None if sent.text == messages[at].text else sent.text)
            for at, sent in zip(positions, fitted.body(), strict=True)
        )
        reasoning_from = earlier.reasoning_from if earlier else 0
        prefix = Prefix(
            reason,
            self.info.name,
            fitted.tools,
            tuple(fitted.opening()),
            covers=len(messages),
            kept=kept,
            summarised=conversation.summary.covers,
            images=self.info.takes_images,
            small=self.info.small,
            reasoning_from=len(messages) if reason == "reasoning" else reasoning_from,
        )
        code = (*fitted.pinned, *fitted.passages)
        self.sources = (*self._code.attached, *code)
        topics = digests_of(self._situation(fitted.tools)) | fitted.memory.topics
        known = await self._known(topics, fitted.outline, code)
        # Tools' results stay in the history, so changes to their files are still news.
        files = (await self._with_changes()).files
        conversation.rewrite(prefix, Known(files=files) | known)

    async def _with_changes(self) -> Known:
        """What the model knows once it is told of every file that has changed."""
        known = self._conversation.known
        changed = await asyncio.to_thread(shown.changed_files, self._root, known)
        return known | shown.as_stale(changed)

    def _replays_reasoning(self) -> bool:
        sent = self._conversation.request_messages()
        return any(message.provider_state and message.model == self.info.name for message in sent)

    def _identity(self, listed: Sequence[ToolSpec]) -> str:
        project = self._project.name
        if self.info.small:
            return prompt(__package__, "system-short", project=project)
        identity = prompt(__package__, "system", project=project, system=platform.system())
        return paragraphs(identity, prompt(__package__, "tools") if listed else "")

    # Both

    async def _changed_since_gathered(self) -> list[str]:
        return await asyncio.to_thread(shown.changed_files, self._root, self._gathered or Known())

    def _urging(self) -> str:
        """Asked for a change, a weak model shows the code and calls nothing, unless it is told."""
        can_edit = self.info.takes_tools and self._mode.writes and self._tools.can_edit
        is_due = self.info.weak and can_edit and asks_for_change(self._request.prompt)
        return prompt(__package__, "call-now") if is_due else ""

    def _listed_tools(self, *, keep_unprovided: bool) -> tuple[ToolSpec, ...]:
        """The list only grows, so that going back to a mode or an agent costs no rewrite.

        A rewrite for another reason is the chance to drop the tools that nobody provides now.
        """
        if not self.info.takes_tools:
            return ()
        prefix = self._conversation.prefix
        listed = {spec.name: spec for spec in prefix.tools} if prefix else {}
        if self.info.small:
            listed = {}
        elif not keep_unprovided:
            provided = self._tools.toolbox.all().keys() - {one.name for one in self._tools.unlisted}
            listed = {name: spec for name, spec in listed.items() if name in provided}
        return tuple((listed | {tool.name: tool.spec for tool in self._tools.tools}).values())

    def _situation(self, listed: Sequence[ToolSpec]) -> dict[str, str]:
        tools, instructions = self._tools.tools, self._request.instructions
        return situation(
            self.info, self._mode, tools, listed, instructions, self._code.surroundings
        )

    @property
    def _mode(self) -> Mode:
        return self._settings().current_mode

    async def _recall(self, known: Known | None) -> MemoryPrompt:
        """The rules and memories that the model lacks; with nothing `known`, all of them."""
        memory = await asyncio.to_thread(
            self._memory.build,
            self._request.prompt,
            budget_for(self.info).memory,
            rules_tokens=budget_for(self.info).prompt // 3,
            told=known.topics if known else None,
            paths=list(dict.fromkeys(passage.path for passage in self.sources)),
            small_model=self.info.small,
            weak_model=self.info.weak,
            remembered=self._request.remembered,
            count_use=self._memory_sent is None,
        )
        for notice in memory.notices:
            self._emit(Notice(notice, "warning"))
        if not memory.is_outdated:
            self._memory_sent = memory
        return memory

    async def _known(self, topics: dict[str, str], outline: str, code: Sequence[Passage]) -> Known:
        """What the model knows once it has `topics`, and the question with its code."""
        topics = topics | {f"pinned:{passage.path}": "yes" for passage in self._code.pinned}
        if outline:
            topics["outline"] = digest(outline)
        moved_on = await self._changed_since_gathered()
        current = [one for one in (*self._code.attached, *code) if one.path not in moved_on]
        seen = await asyncio.to_thread(shown.observe, self._root, current)
        return replace(seen, topics={**seen.topics, **topics})


def _together(first: Known, second: Known) -> Known:
    """One record for both. Unlike `|`, it keeps the empty digests that end a topic."""
    return replace(second, files={**first.files, **second.files})


def _length(passages: Sequence[Passage]) -> int:
    return sum(len(passage.line_numbers) for passage in passages)
