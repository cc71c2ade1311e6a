"""Finds a plain request to remember something in a message. Anything less is left to learning."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from codemate.memory.language.inference import infer_kind, infer_scope
from codemate.memory.language.lexicon import lexicon, pattern
from codemate.memory.language.statement import read_statement
from codemate.memory.language.words import read_words, telling_terms
from codemate.workspace.text import SENTENCE

# A longer message is a paste, unless its first words ask for something to be remembered.
_LONGEST_MESSAGE, _MOST_LINES = 700, 5
_LONGEST_CORRECTION = 200
_ENOUGH_WORDS = 3  # Two Chinese characters count as one.
_EDGES = " \t\n\u3000:：,，、;；.。!！?？"
_VERB = re.compile(r"\b[a-z]+ $", re.IGNORECASE)  # The word right before a pronoun.
_LIST = re.compile(r"(?:[ \t]*\n[ \t]*(?:[-*•・]|\d+[.)、]).*)+")


@dataclass(frozen=True)
class RememberRequest:
    """A message's request to remember something."""

    text: str  # Empty when the user points back with "remember that".
    alone: bool = False  # The message asks for nothing else.
    sentence: str = field(default="", compare=False)  # With the words that ask.


def find_request(message: str) -> RememberRequest | None:
    message = message.strip()
    own = _mask_quotations(message)
    if label := pattern("labelled_request").match(own):
        listed = _LIST.match(message, label.end())
        first = listed or next(iter(_sentences(own, label.end())), None)
        end = first.end() if first else len(message)
        labelled = _request(message, (label.end(), end), (0, end))
        return None if points(labelled.text) else labelled
    typed = own.replace("\0", "").strip()
    if len(typed) > _LONGEST_MESSAGE or typed.count("\n") >= _MOST_LINES:
        return None
    if pattern("about_other_text").match(own):
        return None
    sentences = _sentences(own, 0)
    found = (_request_in(message, sentences, number) for number in range(len(sentences)))
    told = next(filter(None, found), None)
    return told if told and (not told.text or _stands_alone(told, message)) else None


def find_correction(message: str) -> str | None:
    """The lasting fact in a reply such as "no, we use pytest"."""
    if len(message) > _LONGEST_CORRECTION:
        return None
    own = _mask_quotations(message.strip())
    found = pattern("correction").match(own)
    if not found or pattern("only_this_once").search(own):
        return None
    start, end = found.span("text")
    if pattern("question").search(own[start : end + 1]):
        return None
    text = message.strip()[start:end].strip(_EDGES)
    return text if _names_something(text) and _has_term(text) else None


def points(text: str) -> bool:
    """A pronoun points outside `text` when nothing before its verb could be meant."""
    own = _mask_quotations(text)
    pronoun = pattern("pronoun").search(own)
    is_loose = pronoun is not None and not _telling(_VERB.sub("", text[: pronoun.start()]))
    return is_loose or bool(pattern("pointer").search(own))


def only_points(text: str) -> bool:
    """Whether nothing is left of `text` without what it points at, as of "don't do that again"."""
    return points(text) and not _telling(pattern("vague").sub(" ", text))


def without_opening(text: str) -> str:
    """`text` without a leading "remember that", for a command that already says so."""
    opening = pattern("labelled_request").match(text)
    opening = opening or re.match(r"\s*(?:please\s+)?remember\s+that\s+", text, re.IGNORECASE)
    return text[opening.end() :].strip() if opening else text


def own_words(message: str) -> str:
    """`message` without its code blocks, block quotes and log lines: others wrote those."""
    return pattern("pasted").sub("", message)


def _stands_alone(told: RememberRequest, message: str) -> bool:
    """Whether it will mean the same in another conversation. If not, the learner judges it."""
    if not _names_something(told.text) or pattern("passing").search(_mask_quotations(told.text)):
        return False
    if pattern("standing").search(told.sentence) or infer_kind(told.text) != "fact":
        return True
    # A fact that comes with a task is most often its background, unless it is a name or a habit.
    has_task = _has_words(message.replace(told.sentence, ""))
    is_lasting = read_statement(told.text).roles & {"~uses", "~called"}
    return not has_task or bool(is_lasting) or infer_scope(told.text) == "global"


def _names_something(text: str) -> bool:
    """A sentence can point with no word that does so: "次からはやめて" leaves out what to stop."""
    if points(text) or pattern("unnamed").search(text):
        return False
    return bool(_telling(pattern("vague").sub(" ", text)))


def _is_specific(text: str) -> bool:
    """Whether it has a subject. "Be careful" has none, and only a model can tell what it meant.

    The ways to say nothing cannot be listed, so what nobody asked to save has to show one.
    """
    telling = _telling(text)
    length = sum(1 if len(w.text) > 1 else 0.5 for w in read_words(text) if w.concept in telling)
    return _has_term(text) or length >= _ENOUGH_WORDS or infer_scope(text) == "global"


def _has_term(text: str) -> bool:
    """Whether it holds a name or a known term. "We use the usual helper" holds neither."""
    telling, words = _telling(pattern("vague").sub(" ", text)), read_words(text)
    # Among Chinese characters or kana, a word in Latin letters or katakana is a term.
    names = [word for word in words if word.literal or (len(word.text) > 1 and not text.isascii())]
    # So is what is chosen with no article before it: "we use black".
    pairs = pairwise(words) if text.isascii() else ()
    names += [word for verb, word in pairs if verb.concept in ("~uses", "~called")]
    return not telling.isdisjoint((*(word.concept for word in names), *lexicon().forms.values()))


def _telling(text: str) -> set[str]:
    return {term for term in telling_terms(text) if not "\u3041" <= term[0] <= "\u309f"}  # Kana.


def _request_in(
    message: str, sentences: list[re.Match[str]], number: int
) -> RememberRequest | None:
    sentence, (start, end) = sentences[number][0], sentences[number].span()
    is_question = pattern("question").search(sentence)
    if is_question and not pattern("polite_question").search(sentence):
        return None
    if pattern("only_this_once").search(sentence):
        return None
    if found := pattern("request_after").search(sentence):
        if _has_words(message[start : start + found.start()]) or len(sentences) == 1:
            return _request(message, (start, start + found.start()), (start, start + found.end()))
        # "Remember this." points at the sentence before it; as the first, at the one after.
        first, last = sentences[number - 1 if number else 1].span()
        return _request(message, (first, last), (min(first, start), max(last, end)))
    if found := pattern("request_before").search(sentence):
        asking = start + found.start() if _has_words(sentence[: found.start()]) else start
        return _request(message, (start + found.end(), end), (asking, end))
    if pattern("standing").search(sentence) and not pattern("prediction").search(sentence):
        opening = pattern("standing_opening").match(sentence)
        # It changes how the model should act, so the model answers it too.
        told = (start + (opening.end() if opening else 0), end)
        request = replace(_request(message, told, (start, end)), alone=False)
        is_plain = pattern("every_session").search(sentence) or _is_specific(request.text)
        return request if is_plain else None
    return None


def _request(message: str, told: tuple[int, int], asked: tuple[int, int]) -> RememberRequest:
    """`told` spans the words to keep, up to any task among them, and `asked` the whole request."""
    task = pattern("further_request").search(_mask_quotations(message), *told)
    text = message[told[0] : task.start() if task else told[1]]
    text = re.sub(r"^\s*[-—–]\s(?!.*\n)|[,，]\s*(?:ok|okay|好吗)[?？]$", "", text).strip(_EDGES)
    first, last = asked[0], task.start() if task else asked[1]
    # A second clause may be a task, and only a model can tell.
    has_more = _has_words(message[:first] + message[last:])
    is_alone = not (has_more or pattern("clause_break").search(_mask_quotations(text)))
    return RememberRequest(text, is_alone, message[first:last].strip())


def _sentences(own: str, start: int) -> list[re.Match[str]]:
    return [found for found in SENTENCE.finditer(own, start) if found[0].strip()]


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _mask_quotations(message: str) -> str:
    """`message` at the same length, with what the user only quotes blanked out."""

    def blank(found: re.Match[str]) -> str:
        return "\0" * len(found[0])

    return pattern("quotation").sub(blank, pattern("pasted").sub(blank, message))
