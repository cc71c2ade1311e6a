"""Weighs the words that one statement has and another lacks."""

from collections.abc import Set
from typing import Literal

from codemate.memory.language.lexicon import lexicon
from codemate.memory.language.statement import Statement

Relation = Literal["duplicate", "conflict", "unsure", "distinct"]


def conflict_unless(only_old: Set[str], only_new: Set[str], shared: Set[str]) -> Relation:
    """The statements clash; what is left over on each side says whether on the same ground."""
    if is_slight(only_old, only_new):
        return "conflict"
    known = lexicon()
    left = (only_old | only_new) - known.classes["light"]
    narrows = any(map(is_a_place, left))
    both_sides = left & only_old and left & only_new
    if narrows or len(left) > len(shared) + 1 or (both_sides and len(left) >= len(shared)):
        return "distinct"
    return "unsure"


def is_wordier(statement: Statement, its: Set[str], others: Set[str], shared: Set[str]) -> bool:
    """Whether a statement only adds a word or two, and none that narrows what it is about."""
    classes = lexicon().classes
    extra = its - classes["lighter"]
    if any(term in classes["verbs"] for term in others) or not shared - classes["light"]:
        return False
    if statement.is_compound or not others <= classes["lighter"] | {"line", "name"}:
        return False
    return len(extra) <= 2 and not any(statement.narrows(term, shared) for term in extra)


def is_slight(only_old: Set[str], only_new: Set[str]) -> bool:
    """Light words may be missing on one side; "write tests" and "run tests" still differ."""
    light, lighter = lexicon().classes["light"], lexicon().classes["lighter"]
    if not (only_old | only_new) <= light:
        return False
    return not only_old or not only_new or (only_old | only_new) <= lighter


def is_a_place(term: str) -> bool:
    """Whether `term` says where a rule holds: a language, a platform, an environment."""
    known = lexicon()
    families = known.families.get(term, ())
    return term in known.classes["settings"] or any(family.qualifies for family in families)


def implied_by(terms: Set[str]) -> set[str]:
    """What goes without saying: pytest is for tests, in Python. Ruff has two uses, so has none."""
    families = (lexicon().families.get(term, ()) for term in terms)
    return {
        topic
        for found in families
        if len(found) == 1 and not found[0].qualifies
        for topic in found[0].topics
    }


def needless_denials(statement: Statement) -> set[str]:
    """The "not spaces" of "tabs, not spaces"."""
    families = (f for term in statement.affirmed for f in lexicon().families.get(term, ()))
    return {term for family in families for term in family.members & statement.denied}
