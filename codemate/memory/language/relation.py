"""Decides whether two statements say the same, contradict each other, or can both stand.

Only a clear case is decided. Two statements must be about the same thing, apart from words that
carry nothing, before a changed value, a negation or a reversal counts as a conflict.
"""

from collections.abc import Set
from functools import lru_cache

from codemate.memory.language.leftovers import (
    Relation,
    conflict_unless,
    implied_by,
    is_a_place,
    is_slight,
    is_wordier,
    needless_denials,
)
from codemate.memory.language.lexicon import Family, lexicon
from codemate.memory.language.nuances import differ_in_nuance, take_sides
from codemate.memory.language.statement import Statement, read_statement, without_reason
from codemate.memory.language.values import by_value

# A statement this long says several things, and one contradiction does not void the others.
_LONGEST_DECIDED = 24


def relate(old_text: str, new_text: str) -> Relation:
    if old_text.split() == new_text.split():
        return "duplicate"
    old, new = read_statement(old_text), read_statement(new_text)
    if gist(old_text).isdisjoint(gist(new_text)):
        return "distinct"
    # The reason given for a statement is no part of what it is about.
    bare = [read_statement(without_reason(text)) for text in (old_text, new_text)]
    relation = _by_polarity(*bare) or by_value(*bare) or _by_sameness(old, new)
    if relation != "distinct" and take_sides(*bare):
        return "unsure"
    if relation == "duplicate" and differ_in_nuance(old_text, new_text, old, new):
        return "unsure"
    return "unsure" if relation == "conflict" and _says_more(*bare) else relation


@lru_cache(maxsize=20_000)
def gist(text: str) -> frozenset[str | Family]:
    """What a statement must share with another for the two to be related at all."""
    terms = read_statement(text).terms
    families = (family for term in terms for family in lexicon().families.get(term, ()))
    return frozenset((*(terms - lexicon().classes["lighter"] or terms), *families))


def _says_more(old: Statement, new: Statement) -> bool:
    """Whether `old` also holds something that `new` leaves untouched, and that would be lost."""
    other_bans = old.denied - new.terms - needless_denials(old) - lexicon().classes["light"]
    return len(old.terms) > _LONGEST_DECIDED or bool(old.affirmed and other_bans)


def _by_polarity(old: Statement, new: Statement) -> Relation | None:
    """One statement turns down what the other asks for."""
    light = lexicon().classes["lighter"]
    dropped, taken_up = old.affirmed & new.denied - light, old.denied & new.affirmed - light
    if not dropped and not taken_up:
        return None
    implied = implied_by(old.terms & new.terms)
    only_old: Set[str] = old.terms - new.terms - implied
    only_new = new.terms - old.terms - implied
    if dropped and taken_up:
        return conflict_unless(only_old, only_new, old.terms & new.terms)
    denier, other = (new, old) if dropped else (old, new)
    if other.denied & denier.denied:
        return None  # Both turn the same thing down, and only their clauses are cut differently.
    if dropped and is_wordier(old, only_old, only_new, old.terms & new.terms):
        return "conflict"
    if denier.affirmed - other.terms and (denier.denied - light) <= other.terms:
        # "A, not B" against "B": A takes the place of B, so it is no difference of subject.
        offered = denier.affirmed - other.terms
        successors = {term for term in offered if _is_successor(term, denier)}
        only_old, only_new = only_old - successors, only_new - successors
        # "A instead of B" need not repeat what B was for.
        is_product = dropped & (old.named | lexicon().families.keys())
        if successors and is_product and not old.is_compound:
            only_old = {term for term in only_old if is_a_place(term) or term in old.named}
    return conflict_unless(only_old, only_new, old.terms & new.terms)


def _is_successor(term: str, denier: Statement) -> bool:
    families = lexicon().families.get(term, ())
    if any(family.members & denier.denied for family in families):
        return True
    return not is_a_place(term) and denier.leads.get(term, "~in") != "~in"


def _by_sameness(old: Statement, new: Statement) -> Relation:
    shared = old.terms & new.terms
    implied = implied_by(shared)
    if old.amounts & new.amounts and shared & {"maximum", "length"}:
        implied |= lexicon().classes["measures"]
    only_old = old.terms - shared - implied - needless_denials(old)
    only_new = new.terms - shared - implied - needless_denials(new)
    if not is_slight(only_old, only_new) or not shared - lexicon().classes["light"]:
        return "distinct"
    denies = [bool(one.denied - needless_denials(one)) for one in (old, new)]
    if denies[0] != denies[1] and not old.denied & new.denied:
        return "unsure"
    return _by_order(old, new) or "duplicate"


def _by_order(old: Statement, new: Statement) -> Relation | None:
    """The same words can say the opposite in another order."""
    classes = lexicon().classes
    shared = old.terms & new.terms
    first, second = ([term for term in s.order if term in shared] for s in (old, new))
    if first == second:
        return None
    if any(_swaps_around(pivot, old, new) for pivot in classes["orders"]):
        return "conflict"
    if any(_swaps_around(pivot, old, new) for pivot in classes["directions"]):
        return "unsure"
    if _skeleton(old) == _skeleton(new) and old.denied == new.denied and len(shared) > 2:
        return "unsure"
    # With two values of one kind, the order says which goes with what.
    kinds = [old.amounts, *(f.members for t in shared for f in lexicon().families.get(t, ()))]
    return "unsure" if any(len(kind & old.affirmed) > 1 for kind in kinds) else None


def _swaps_around(pivot: str, old: Statement, new: Statement) -> bool:
    sides = []
    for statement in (old, new):
        order = [w.concept for w in statement.words if not w.is_grammar or w.concept == pivot]
        if pivot not in order:
            return False
        sides.append((set(order[: order.index(pivot)]), set(order[order.index(pivot) + 1 :])))
    (old_left, old_right), (new_left, new_right) = sides
    return bool((old_left - old_right) & new_right and (old_right - old_left) & new_left)


def _skeleton(statement: Statement) -> list[str]:
    return [word.concept if word.is_grammar else "" for word in statement.words]
