"""Decides whether two statements say the same, contradict each other, or can both stand.

Only a clear case is decided. Two statements must be about the same thing, apart from words that
carry nothing, before a changed value, a negation or a reversal counts as a conflict.
"""

from collections.abc import Set
from functools import lru_cache
from typing import Literal

from codemate.memory.language.lexicon import Family, lexicon
from codemate.memory.language.statement import Statement, read_statement, without_reason

Relation = Literal["duplicate", "conflict", "unsure", "distinct"]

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
    relation = _by_polarity(*bare) or _by_value(*bare) or _by_sameness(old, new)
    if relation == "conflict" and len(old.terms) > _LONGEST_DECIDED:
        return "unsure"
    return relation


@lru_cache(maxsize=20_000)
def gist(text: str) -> frozenset[str | Family]:
    """What a statement must share with another for the two to be related at all."""
    terms = read_statement(text).terms
    families = (family for term in terms for family in lexicon().families.get(term, ()))
    return frozenset((*(terms - lexicon().classes["lighter"] or terms), *families))


def _by_polarity(old: Statement, new: Statement) -> Relation | None:
    """One statement turns down what the other asks for."""
    light = lexicon().classes["lighter"]
    dropped, taken_up = old.affirmed & new.denied - light, old.denied & new.affirmed - light
    if not dropped and not taken_up:
        return None
    implied = _implied(old.terms & new.terms)
    only_old, only_new = old.terms - new.terms - implied, new.terms - old.terms - implied
    if dropped and taken_up:
        return _conflict_unless(only_old, only_new, old.terms & new.terms)
    denier, other = (new, old) if dropped else (old, new)
    if other.denied & denier.denied:
        return None  # Both turn the same thing down, and only their clauses are cut differently.
    if dropped and _is_wordier(old, only_old, only_new, old.terms & new.terms):
        return "conflict"
    if denier.affirmed - other.terms and (denier.denied - light) <= other.terms:
        # "A, not B" against "B": A takes the place of B, so it is no difference of subject.
        offered = denier.affirmed - other.terms
        successors = {term for term in offered if _is_successor(term, denier)}
        only_old, only_new = only_old - successors, only_new - successors
    return _conflict_unless(only_old, only_new, old.terms & new.terms)


def _is_successor(term: str, denier: Statement) -> bool:
    families = lexicon().families.get(term, ())
    if any(family.members & denier.denied for family in families):
        return True
    narrows = term in lexicon().classes["settings"] or any(f.qualifies for f in families)
    return not narrows and denier.leads.get(term, "~in") != "~in"


def _by_value(old: Statement, new: Statement) -> Relation | None:
    """The statements give different values for one thing."""
    both_negative = not old.affirmed and not new.affirmed
    if not both_negative and not (old.affirmed and new.affirmed):
        return None
    was, now = old.affirmed or old.denied, new.affirmed or new.denied
    only_old, only_new, shared = was - now, now - was, was & now
    if not only_old or not only_new:
        return None
    if "~also" in new.roles or shared & lexicon().classes["additive"] - _topics(only_old):
        return "distinct"
    for family in (f for term in sorted(only_old) for f in lexicon().families.get(term, ())):
        clashes = family.members & only_new and not both_negative
        if clashes and (found := _by_family(family, old, new)):
            return found
    if len(only_old & old.amounts) == len(only_new & new.amounts) == 1 and shared:
        ignored = old.amounts | new.amounts | _implied(shared)
        if "minimum" not in was | now:
            ignored |= lexicon().classes["measures"]
        elif "maximum" not in was | now:
            ignored |= {"minimum"}
        ignored |= lexicon().classes["durations"]
        return _conflict_unless(only_old - ignored, only_new - ignored, shared)
    return None if both_negative else _by_open_value(old, new)


def _by_family(family: Family, old: Statement, new: Statement) -> Relation | None:
    classes = lexicon().classes
    was, now = old.affirmed & family.members, new.affirmed & family.members
    shared = old.affirmed & new.affirmed
    subject = shared - classes["light"]
    in_place = all(term in old.leads for term in was) and all(term in new.leads for term in now)
    if family.qualifies:
        about = classes["areas"] | family.topics
        personal = "system" in family.topics and not subject
        if not (in_place and subject <= about and (shared & about or personal)):
            return None
    elif not in_place and not subject <= family.topics:
        return None
    ignored = set(family.members | family.topics | _implied(shared))
    if "#" in family.topics:
        ignored |= old.amounts | new.amounts | classes["measures"]
    # A product's version goes with it.
    ignored |= _versions(old, was) | _versions(new, now)
    only_old, only_new = old.affirmed - shared - ignored, new.affirmed - shared - ignored
    relation = _conflict_unless(only_old, only_new, shared)
    # "We switched to B" need not repeat what A was for.
    only_moves = "~change" in new.roles and only_new <= classes["light"]
    wordier = _is_wordier(old, only_old, only_new, shared) or _is_wordier(
        new, only_new, only_old, shared
    )
    if relation == "unsure" and (only_moves or wordier):
        relation = "conflict"
    if relation == "conflict" and len(was) > 1:
        return "unsure"
    return None if relation == "distinct" else relation


def _by_open_value(old: Statement, new: Statement) -> Relation | None:
    """Values that no list names: a host, a path, a person, a prefix."""
    known = lexicon()
    shared = old.affirmed & new.affirmed
    slight = known.classes["light"] - old.named - new.named | known.classes["lighter"]
    was, now = old.affirmed - shared - slight, new.affirmed - shared - slight
    if "~change" in new.roles:
        was -= known.classes["slots"]
    if not (0 < len(was) <= 2 and 0 < len(now) <= 2 and shared - known.classes["lighter"]):
        return None
    if (was | now) & known.classes["settings"] or any(term.isdigit() for term in was | now):
        return None
    if was & known.families.keys() and now & known.families.keys():
        return None  # Listed, and not as alternatives.
    named = was <= old.named and now <= new.named
    if "owner" in shared and not (was & old.leads.keys() and _owns_first(old, was)):
        return "conflict" if named and _owns_first(old, was) == _owns_first(new, now) else None
    if not (was <= old.leads.keys() and now <= new.leads.keys()):
        # "Dana is the lead" names its value first.
        has_role = shared & {"lead", "contact"} and "~is" in old.roles & new.roles
        return "conflict" if named and has_role and not was & old.leads.keys() else None
    leads = {old.leads[term] for term in was} | {new.leads[term] for term in now}
    has_slot = bool(shared & known.classes["slots"])
    if "~change" in new.roles and (named or has_slot):
        return "conflict"
    if len(was) == len(now) == 1:
        if leads == {"~called"} or (named and leads <= {"~is", "~called", "store", "="}):
            return "conflict"
        leads -= {""} if shared & {"start", "end"} else set()  # "starts with" has its own "with".
        if named and has_slot and leads <= {"~is", "~with", "~uses", "~to", "~in", "~called"}:
            return "conflict"
    return "unsure" if named and len(shared) > 1 else None


def _owns_first(statement: Statement, terms: Set[str]) -> bool:
    """Whether `terms` are what is owned, as in "Dana owns billing", and not who owns it."""
    order = statement.order
    passive = any(word.text in ("by", "is", "是", "は", "由") for word in statement.words)
    return not passive and all(order.index(term) > order.index("owner") for term in terms)


def _by_sameness(old: Statement, new: Statement) -> Relation:
    shared = old.terms & new.terms
    implied = _implied(shared)
    if old.amounts & new.amounts and shared & {"maximum", "length"}:
        implied |= lexicon().classes["measures"]
    only_old = old.terms - shared - implied - _needless_denials(old)
    only_new = new.terms - shared - implied - _needless_denials(new)
    if not _is_slight(only_old, only_new) or not shared - lexicon().classes["light"]:
        return "distinct"
    denies = [bool(one.denied - _needless_denials(one)) for one in (old, new)]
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


def _conflict_unless(only_old: Set[str], only_new: Set[str], shared: Set[str]) -> Relation:
    """The statements clash; what is left over on each side says whether on the same ground."""
    if _is_slight(only_old, only_new):
        return "conflict"
    known = lexicon()
    left = (only_old | only_new) - known.classes["light"]
    narrows = left & known.classes["settings"] or any(
        family.qualifies for term in left for family in known.families.get(term, ())
    )
    both_sides = left & only_old and left & only_new
    if narrows or len(left) > len(shared) + 1 or (both_sides and len(left) >= len(shared)):
        return "distinct"
    return "unsure"


def _is_wordier(statement: Statement, its: Set[str], others: Set[str], shared: Set[str]) -> bool:
    """Whether a statement only adds a word or two, and none that narrows what it is about."""
    classes = lexicon().classes
    extra = its - classes["lighter"]
    if any(term in classes["verbs"] for term in others) or not shared - classes["light"]:
        return False
    if not others <= classes["lighter"] | {"line", "name"}:
        return False
    return len(extra) <= 2 and not any(statement.narrows(term, shared) for term in extra)


def _is_slight(only_old: Set[str], only_new: Set[str]) -> bool:
    """Light words may be missing on one side; "write tests" and "run tests" still differ."""
    light, lighter = lexicon().classes["light"], lexicon().classes["lighter"]
    if not (only_old | only_new) <= light:
        return False
    return not only_old or not only_new or (only_old | only_new) <= lighter


def _implied(terms: Set[str]) -> set[str]:
    """What goes without saying: pytest is for tests, in Python. Ruff has two uses, so has none."""
    families = (lexicon().families.get(term, ()) for term in terms)
    return {
        topic
        for found in families
        if len(found) == 1 and not found[0].qualifies
        for topic in found[0].topics
    }


def _topics(terms: Set[str]) -> set[str]:
    families = (family for term in terms for family in lexicon().families.get(term, ()))
    return {topic for family in families for topic in family.topics}


def _needless_denials(statement: Statement) -> set[str]:
    """The "not spaces" of "tabs, not spaces"."""
    families = (f for term in statement.affirmed for f in lexicon().families.get(term, ()))
    return {term for family in families for term in family.members & statement.denied}


def _versions(statement: Statement, products: Set[str]) -> set[str]:
    pairs = zip(statement.words, statement.words[1:], strict=False)
    return {after.concept for word, after in pairs if word.concept in products and after.is_number}
