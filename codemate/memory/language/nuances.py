"""Sees the small differences of wording that comparing two statements' concepts misses."""

import re

from codemate.memory.language.lexicon import lexicon, pattern
from codemate.memory.language.statement import Statement

# The same concepts are about different things when each statement takes one side.
_SIDES = (({"show"}, {"store", "keep"}), ({"add"}, {"keep", "leave"}), ({"上"}, {"下"}))
_DIRECTIONS = ({"~to"}, {"~from"})
_SHADES = ("no_longer_so", "only_some", "only_they")


def take_sides(old: Statement, new: Statement) -> bool:
    """Whether they differ as "store times in UTC" and "show times in JST" do."""
    things = lexicon().classes["things"]
    if things & old.terms - new.terms and things & new.terms - old.terms:
        return True
    return any(_opposed(old, new, *sides) for sides in _SIDES)


def differ_in_nuance(old_text: str, new_text: str, old: Statement, new: Statement) -> bool:
    """Whether statements with the same concepts may still say different things."""
    texts = (old_text, new_text)
    if any(len({bool(pattern(shade).search(text)) for text in texts}) > 1 for shade in _SHADES):
        return True
    permits, obliges = ([bool(pattern(n).search(t)) for t in texts] for n in ("may", "must"))
    if permits[0] != permits[1] and obliges == permits[::-1]:
        return True
    if _unread_kana(old) != _unread_kana(new):
        return True
    return _opposed(old, new, *_DIRECTIONS) or _respelled(old, new)


def _opposed(old: Statement, new: Statement, one: set[str], other: set[str]) -> bool:
    said = ({part for w in s.words for part in (w.text, w.concept)} for s in (old, new))
    return {(bool(parts & one), bool(parts & other)) for parts in said} == {
        (True, False),
        (False, True),
    }


def _respelled(old: Statement, new: Statement) -> bool:
    """Case matters in a flag, a path, an identifier and whatever something is called."""
    was, now = (
        {
            word.text.lower(): word.text
            for word in statement.words
            if statement.leads.get(word.concept) == "~called"
            or not (word.text.isalpha() or " " in word.text or word.text.lower() in lexicon().forms)
        }
        for statement in (old, new)
    )
    return any(was[name] != now[name] for name in was.keys() & now.keys())


def _unread_kana(statement: Statement) -> set[str]:
    """Runs of hiragana that are too long for an ending, and so may be words that no list names."""
    unread = "".join(word.text if word.concept == "~filler" else " " for word in statement.words)
    return set(re.findall("[\u3041-\u309f]{3,}", pattern("kana_ending").sub(" ", unread)))
