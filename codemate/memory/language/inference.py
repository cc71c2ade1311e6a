"""Infers a memory's kind, scope and keywords from its words."""

import re

from codemate.memory.language.lexicon import CJK, lexicon, pattern
from codemate.memory.language.words import Word, read_words
from codemate.memory.record import Kind, Scope
from codemate.workspace.text import printable

_KEYWORDS = 4


def infer_kind(text: str) -> Kind:
    if pattern("todo").search(text):
        return "todo"
    # "X is in a.py, so never edit b.py" rests on its opening claim, which can go stale.
    opening = pattern("opening_claim").match(text)
    return "preference" if pattern("directive").search(opening[0] if opening else text) else "fact"


def infer_scope(text: str) -> Scope:
    """A fact stays in its project unless it is about the user: leaking one does the most harm."""
    if pattern("every_project").search(text):
        return "global"
    if pattern("this_project").search(text) or infer_kind(text) == "todo":
        return "project"
    if pattern("about_the_user").search(text):
        return "global"
    if pattern("the_team").search(text) or pattern("project_thing").search(text):
        return "project"
    if pattern("way_of_talking").search(text):
        return "global"
    if pattern("project_matter").search(text):
        return "project"
    if pattern("constraint").search(text) and not pattern("code_style").search(text):
        return "project"
    if infer_kind(text) == "preference" or pattern("code_style").search(text):
        return "global"
    return "project"


def infer_keywords(text: str) -> tuple[str, ...]:
    """The most telling words, as the user wrote them and in their order."""
    words = {w.concept: w for w in _join_unlisted(read_words(printable(text))) if _is_telling(w)}
    families = lexicon().families
    ranked = sorted(words.values(), key=lambda w: (w.concept not in families, not w.named))
    best = ranked[:_KEYWORDS]
    return tuple(word.text.lower() for word in words.values() if word in best)


def _is_telling(word: Word) -> bool:
    if word.is_grammar or word.is_number or word.concept in lexicon().classes["light"]:
        return False
    return 1 < len(word.text) <= 40 and any(character.isalpha() for character in word.text)


def _join_unlisted(words: tuple[Word, ...]) -> list[Word]:
    """Characters that stand alone side by side are most likely one word."""
    joined: list[Word] = []
    open_ended = False
    for word in words:
        alone = word.concept == word.text and bool(re.fullmatch(f"[{CJK}]", word.text))
        if alone and open_ended:
            text = joined.pop().text + word.text
            joined.append(Word(text, text))
        else:
            joined.append(word)
        open_ended = alone
    return joined
