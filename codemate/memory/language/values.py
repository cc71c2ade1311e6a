"""Sees when two statements give one thing different values: amounts, products or names."""

from collections.abc import Set

from codemate.memory.language.leftovers import (
    Relation,
    conflict_unless,
    implied_by,
    is_wordier,
)
from codemate.memory.language.lexicon import Family, lexicon
from codemate.memory.language.statement import Statement


def by_value(old: Statement, new: Statement) -> Relation | None:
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
        return _by_amount(old, new, only_old, only_new, shared)
    return None if both_negative else _by_open_value(old, new)


def _by_amount(
    old: Statement, new: Statement, only_old: Set[str], only_new: Set[str], shared: Set[str]
) -> Relation:
    classes = lexicon().classes
    (was,), (now,) = only_old & old.amounts, only_new & new.amounts
    dimensions = {old.dimension(was), new.dimension(now)} - {""}
    bounds = (only_old | only_new | shared) & {"minimum", "maximum"}
    if len(dimensions) > 1 or len(bounds) > 1:
        return "distinct"
    if dimensions == {"line"} and old.dimension(was) != new.dimension(now) and "line" in shared:
        return "unsure"  # One counts lines, and the other may measure a line.
    ignored = {was, now, *bounds} | implied_by(shared) | classes["measures"] | classes["durations"]
    return conflict_unless(only_old - ignored, only_new - ignored, shared)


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
    ignored = set(family.members | family.topics | implied_by(shared))
    if "#" in family.topics:
        ignored |= old.amounts | new.amounts | classes["measures"]
    # A product's version goes with it.
    ignored |= _versions(old, was) | _versions(new, now)
    only_old, only_new = old.affirmed - shared - ignored, new.affirmed - shared - ignored
    relation = conflict_unless(only_old, only_new, shared)
    # "We switched to B" need not repeat what A was for.
    only_moves = "~change" in new.roles and only_new <= classes["light"] and not old.is_compound
    wordier = is_wordier(old, only_old, only_new, shared) or is_wordier(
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
    if "owner" in shared:
        return "conflict" if named and _are_owners(old, was) and _are_owners(new, now) else None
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


def _are_owners(statement: Statement, terms: Set[str]) -> bool:
    """Whether `terms` are the Dana of "Dana owns billing" or "billing is owned by Dana"."""
    if "~from" in statement.roles:
        return all(statement.leads.get(term) == "~from" for term in terms)
    order, passive = statement.order, "~is" in statement.roles
    return all((order.index(term) > order.index("owner")) == passive for term in terms)


def _topics(terms: Set[str]) -> set[str]:
    families = (family for term in terms for family in lexicon().families.get(term, ()))
    return {topic for family in families for topic in family.topics}


def _versions(statement: Statement, products: Set[str]) -> set[str]:
    pairs = zip(statement.words, statement.words[1:], strict=False)
    return {after.concept for word, after in pairs if word.concept in products and after.is_number}
