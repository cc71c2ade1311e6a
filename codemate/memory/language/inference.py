"""Infers a memory's kind, scope and keywords from its words."""

from codemate.memory.language.lexicon import lexicon, pattern
from codemate.memory.language.words import read_words
from codemate.memory.record import Kind, Scope
from codemate.workspace.text import printable

_KEYWORDS = 4


def infer_kind(text: str) -> Kind:
    if pattern("todo").search(text):
        return "todo"
    # "X is in a.py, so never edit b.py" rests on its opening claim, which can go stale.
    opening = pattern("opening_claim").match(text)
    if pattern("directive").search(opening[0] if opening else text):
        return "preference"
    # A style is asked for even without a verb: "comments in English".
    is_claim = opening or pattern("claim").search(text) or pattern("about_the_user").search(text)
    return "preference" if _is_style(text) and not is_claim else "fact"


def stated_scope(text: str) -> Scope | None:
    """The scope that the words themselves name, if they do."""
    if pattern("every_project").search(text):
        return "global"
    return "project" if pattern("this_project").search(text) else None


def infer_scope(text: str) -> Scope:
    """Only what is about the user or their style is global: leaking a fact does the most harm."""
    if stated := stated_scope(text):
        return stated
    if pattern("private_thing").search(text):
        return "project"
    kind = infer_kind(text)
    is_trait = pattern("about_the_user").search(text) and not pattern("some_thing").search(text)
    is_personal = is_trait or (_is_style(text) and kind == "preference")
    return "global" if is_personal and kind != "todo" else "project"


def may_be_global(text: str) -> bool:
    """Whether a model may take this for global: nothing in it points at one project."""
    stated = stated_scope(text)
    return stated == "global" if stated else not pattern("project_thing").search(text)


def infer_keywords(text: str) -> tuple[str, ...]:
    """The most telling words, as the user wrote them and in their order."""
    known = lexicon()
    words = {w.concept: w for w in read_words(printable(text)) if 1 < len(w.text) <= 40}
    telling = [
        w for w in words.values() if not (w.is_grammar or w.concept in known.classes["light"])
    ]
    telling = [word for word in telling if any(map(str.isalpha, word.text))]
    best = sorted(telling, key=lambda w: (w.concept not in known.families, not w.literal))
    return tuple(word.text.lower() for word in telling if word in best[:_KEYWORDS])


def _is_style(text: str) -> bool:
    return bool(pattern("personal_style").search(text)) and not pattern("project_thing").search(
        text
    )
