"""Generates a reply token by token, through transformers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from codemate.errors import CodemateError
from codemate.models.local.compat import cache_argument
from codemate.models.local.template import for_template
from codemate.models.local.weights import load_model
from codemate.runtime.worker import Listener, Report

_PROMPT_STEP = 256  # Tokens read between two chances to cancel.
_LEAST_ROOM = 64
_APART = "\uffff"  # No text holds it.
_REPEAT_PENALTY = 1.1

_SHORTEST_LOOP = 60  # Fewer repeated tokens may be a table's rule or a row of zeros.


class _PromptCache:
    """The attention keys and values of the tokens that the model has read."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self._state: Any = None

    def rewind_for(self, prompt: list[int]) -> None:
        """Keep what `prompt` begins with, short of its last token, whose scores are needed."""
        pairs = enumerate(zip(self.tokens, prompt[:-1], strict=False))
        shorter = min(len(self.tokens), len(prompt) - 1)
        kept = next((at for at, (old, new) in pairs if old != new), shorter)
        if 0 < kept < len(self.tokens):
            try:
                self._state.crop(kept - len(self.tokens))
            except (RuntimeError, ValueError, AttributeError):  # A sliding window cannot go back.
                kept = 0
        self.tokens, self._state = self.tokens[:kept], self._state if kept else None

    def read(self, model: Any, tokens: list[int]) -> Any:
        """The scores of the token that comes next."""
        import torch

        # A pass that fails has updated only some layers, so it must leave the cache empty.
        earlier, state, self.tokens, self._state = self.tokens, self._state, [], None
        name = cache_argument(model)
        with torch.inference_mode():
            output = model(
                input_ids=torch.tensor([tokens], device=model.device),
                use_cache=True,
                logits_to_keep=1,
                **{name: state},
            )
        self.tokens, self._state = earlier + tokens, output[name]
        return output.logits[0, -1]


class Generator:
    """Generates a chat model's reply with torch.

    Decodes greedily: a small model that samples strays from the code that it was shown.
    """

    def __init__(self, folder: Path) -> None:
        import transformers

        transformers.logging.disable_progress_bar()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False
        )
        if not self._tokenizer.chat_template:
            raise CodemateError(
                "That is not an instruction model: it has no chat template.",
                "Choose one with Instruct or Chat in its name.",
            )
        self._model = load_model(folder)
        ends = self._model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._window = getattr(self._model.config.get_text_config(), "max_position_embeddings", 0)
        # By whether there are tools: a side request has none, and must not displace the chat.
        self._caches: defaultdict[bool, _PromptCache] = defaultdict(_PromptCache)

    def run(self, job: Report, note: Listener) -> Report:
        """A job without messages only loads the model."""
        if "messages" not in job:
            return {}
        messages = for_template(job["messages"], str(self._tokenizer.chat_template))
        prompt = self._encode(messages, job["tools"] or None)
        room = self._window - len(prompt) if self._window else job["max_tokens"] + _LEAST_ROOM
        if room < _LEAST_ROOM:
            return {"exceeded_window": self._window}
        cache = self._caches[bool(job["tools"])]
        cache.rewind_for(prompt)
        cached = len(cache.tokens)
        for start in range(cached, len(prompt), _PROMPT_STEP):
            note({"status": f"Reading: {(start - cached) / (len(prompt) - cached):.0%}"})
            scores = cache.read(self._model, prompt[start : start + _PROMPT_STEP])
        written: list[int] = []
        shown, ended = "", False
        while len(written) < min(job["max_tokens"], room) and not is_looping(written):
            if written:
                scores = cache.read(self._model, written[-1:])
            token = _best(scores, written if job["penalises_repeats"] else [])
            if ended := token in self._ends:
                break
            written.append(token)
            # A character may span tokens; until it is whole, it decodes as U+FFFD.
            text = self._tokenizer.decode(written, skip_special_tokens=True).rstrip("\ufffd")
            note({"text": text[len(shown) :]})
            shown = text
        counts = {"input": len(prompt), "cached": cached, "output": len(written)}
        return counts | {"cut_off": not ended}

    def _encode(self, messages: list[dict[str, Any]], tools: list[Any] | None) -> list[int]:
        from jinja2 import TemplateError

        options = {"add_generation_prompt": True, "enable_thinking": False, "tokenize": False}
        try:
            text = self._tokenizer.apply_chat_template(_disarmed(messages), tools=tools, **options)
            return list(self._tokenizer.encode(text.replace(_APART, ""), add_special_tokens=False))
        except TemplateError:
            if messages[0]["role"] != "system":
                raise
        # Some templates have no system role.
        system, first, *rest = messages
        joined = first | {"content": f"{system['content']}\n\n{first['content']}"}
        return self._encode([joined, *rest], tools)


def _disarmed(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """SmolLM3's template obeys `/think` anywhere in the instructions, as in `src/thinking`."""
    first, *rest = messages
    text = re.sub(r"/(?=think|no_think|system_override)", f"/{_APART}", first["content"])
    return [first | {"content": text}, *rest]


def _best(scores: Any, penalised: list[int]) -> int:
    # The prompt's tokens are not penalised: an answer should repeat the names in the code.
    scores, seen = scores.float().clone(), list(set(penalised))
    scores[seen] -= scores[seen].abs() * (1 - 1 / _REPEAT_PENALTY)
    return int(scores.argmax())


def is_looping(tokens: Sequence[int]) -> bool:
    """Whether `tokens` end with one run repeated three times or more."""
    for period in range(1, len(tokens) // 3 + 1):
        span = max(3 * period, _SHORTEST_LOOP)
        if span <= len(tokens) and tokens[-span:-period] == tokens[period - span :]:
            return True
    return False
