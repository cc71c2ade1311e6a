"""Decides, with no model, whether two statements say the same, conflict, or can both stand.

A conflict is a negation, an explicit switch, or a new value for a thing that has only one. It
counts only when neither statement says anything else, so that nothing true goes with the loser.
"""

from collections.abc import Set
from typing import Literal

from codemate.memory.language.lexicon import lexicon, pattern
from codemate.memory.language.statement import Statement, read_statement

Relation = Literal["duplicate", "conflict", "unsure", "distinct"]

_CHOOSING = {"~uses", "~is", "~change"}


def relate(old_text: str, new_text: str) -> Relation:
    if old_text.split() == new_text.split():
        return "duplicate"
    old, new = read_statement(old_text), read_statement(new_text)
    if _says_the_same(old, new):
        return "duplicate"
    # A closing remark, such as a reason, is no part of what a correction is about.
    remark = pattern("remark").search(new_text)
    if remark and not (read_statement(remark[0]).terms & old.terms or _clash(old, remark[0])):
        new = read_statement(new_text[: remark.start()])
    settled = _negated(old, new) or _changed_value(old, new)
    if not settled:
        return "distinct"
    only_old, only_new = _left_over(old, new, settled)
    if not only_old and not only_new:
        return "conflict"
    leads = {(old.leads | new.leads)[term] for term in only_old | only_new}
    is_narrower = "~in" in leads or (only_old and only_new) or len(only_old | only_new) > 2
    return "distinct" if is_narrower else "unsure"


def may_differ(old_text: str, new_text: str) -> bool:
    """Whether there is a sign that one corrects the other, whoever takes them for duplicates."""
    old, new = read_statement(old_text), read_statement(new_text)
    was, now = ({term for term in one.terms if term[0].isdigit()} for one in (old, new))
    has_other_value = alternatives(old.affirmed) & new.affirmed or (was - now and now - was)
    return bool(has_other_value) or relate(old_text, new_text) == "conflict"


def restates(text: str, source: str) -> bool:
    """Whether `text` says nothing that `source` does not."""
    said, known = read_statement(text), read_statement(source)
    unsaid = implied_by(known.terms) | lexicon().classes["light"] | {"user"}
    return said.affirmed - unsaid <= known.affirmed and said.denied - unsaid <= known.denied


def implied_by(terms: Set[str]) -> set[str]:
    """What goes without saying, as "test" does beside pytest."""
    families = (family for term in terms for family in lexicon().families.get(term, ()))
    return {term for family in families for term in family.implied}


def alternatives(terms: Set[str]) -> set[str]:
    families = (family for term in terms for family in lexicon().families.get(term, ()))
    return {term for family in families for term in family.members} - terms


def _clash(old: Statement, text: str) -> bool:
    return bool(alternatives(old.terms) & read_statement(text).terms)


def _says_the_same(old: Statement, new: Statement) -> bool:
    shared = old.terms & new.terms - lexicon().classes["light"]
    roles = old.roles ^ new.roles
    if (
        not shared
        or (old.denied ^ new.denied) & shared
        or "~may" in roles
        or {"~i", "~you"} <= roles
    ):
        return False
    # The "not spaces" of "tabs, not spaces" adds nothing.
    unsaid = implied_by(shared) | alternatives(old.affirmed & shared) & (old.denied | new.denied)
    return not any(_left_over(old, new, unsaid)) and _in_one_order(old, new)


def _negated(old: Statement, new: Statement) -> Set[str]:
    """The terms that are accounted for, if one statement turns down what the other asks for."""
    light = lexicon().classes["light"]
    dropped, taken_up = old.affirmed & new.denied - light, old.denied & new.affirmed - light
    if not (dropped or taken_up) or old.denied & new.denied - light:
        return set()
    denier = new if dropped else old
    if not denier.affirmed and not _in_one_order(old, new):
        return set()
    # In "use A, not B", A takes the place of B.
    chosen = {term for term in denier.affirmed if denier.leads[term] in ("~uses", "~change")}
    successors = alternatives(dropped | taken_up) & denier.affirmed or chosen
    return dropped | taken_up | successors | implied_by(dropped | taken_up)


def _changed_value(old: Statement, new: Statement) -> Set[str]:
    """The terms that are accounted for, if both give a value to a thing that has only one."""
    known = lexicon()
    if {"~also", "~may"} & (old.roles | new.roles):
        return set()
    was, now = old.affirmed - new.terms, new.affirmed - old.terms
    subject = old.terms & new.terms - known.classes["light"]
    switches = "~change" in new.roles
    for before in sorted(was):
        for family in known.families.get(before, ()):
            if len(after := now & family.members) != 1 or len(family.members & old.affirmed) > 1:
                continue
            leads = {old.leads[before], *(new.leads[term] for term in after)}
            is_chosen = subject <= family.subjects or leads & _CHOOSING or "~now" in new.roles
            if switches or (
                is_chosen and (subject or not family.subjects & known.classes["several"])
            ):
                sizes = old.amounts | new.amounts if "indent" in family.implied else set()
                return {before, *after, *family.implied, *sizes}
    if len(was & old.amounts) == len(now & new.amounts) == 1 and subject:
        return old.amounts | new.amounts | known.classes["durations"] | implied_by(subject)
    was, now = was - known.classes["light"], now - known.classes["light"]
    if len(was) != 1 or len(now) != 1 or (was | now) & known.families.keys():
        return set()
    leads = {*(old.leads[term] for term in was), *(new.leads[term] for term in now)}
    are_literal = was <= old.literals and now <= new.literals
    if leads == {"~called"}:
        return was | now if are_literal or not subject else set()
    has_one_value = subject & known.classes["slots"] or (switches and "~uses" not in leads)
    return was | now if are_literal and has_one_value and leads <= {*_CHOOSING, "~in"} else set()


def _left_over(old: Statement, new: Statement, settled: Set[str]) -> tuple[Set[str], Set[str]]:
    """A light verb may be missing on one side; "add comments" and "keep comments" still differ."""
    classes = lexicon().classes
    only_old, only_new = old.terms - new.terms - settled, new.terms - old.terms - settled
    verbs_differ = only_old & classes["verbs"] and only_new & classes["verbs"]
    unsaid = classes["light"] - classes["verbs"] if verbs_differ else classes["light"]
    return only_old - unsaid, only_new - unsaid


def _in_one_order(old: Statement, new: Statement) -> bool:
    """A phrase may move to the other end. Any other change of order may turn the meaning round."""
    shared = old.terms & new.terms - lexicon().classes["light"]
    first, second = ([term for term in one.leads if term in shared] for one in (old, new))
    if "~in" in old.roles and [old.leads[t] for t in first] == [new.leads[t] for t in second]:
        return first == second  # Only the two sides of a preposition can have changed places.
    return any(first[at:] + first[:at] == second for at in range(len(first)))
