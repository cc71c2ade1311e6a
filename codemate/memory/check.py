"""Reads a memory's `check` table, and proves it on its examples."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import TYPE_CHECKING, Any

from codemate.errors import CodemateError, did_you_mean
from codemate.memory.record import WRITTEN_FOR, Memory
from codemate.runtime.resources import data_table
from codemate.workspace.ignore import Matcher, matcher

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_MOST_FAR_SEARCHES = 2
_LISTS = ("language", "files", "bad", "good")
_KEYS = (*_LISTS, "pattern", "rule", "constraints", "off", WRITTEN_FOR)


@dataclass(frozen=True)
class Check:
    """What must not appear in code."""

    configs: Mapping[str, Any]  # What ast-grep searches for, by language.
    files: Matcher | None = None  # Which paths it is for, if not all.


def usable_checks(memories: Iterable[Memory]) -> tuple[list[tuple[Memory, Check]], list[str]]:
    """The checks that run, and a sentence on each that is wrong."""
    checks, problems = [], []
    for memory in (memory for memory in memories if memory.is_checked):
        try:
            checks.append((memory, read_check(memory.check)))
        except CodemateError as error:
            problems.append(
                f"The check of memory {memory.id} (“{memory.text}”) is not run. {error}"
            )
    return checks, problems


def read_check(table: object) -> Check:
    """Raises CodemateError if it cannot run, or fails one of its own examples."""
    return _read(json.dumps(table, default=str))


def languages_of(name: str) -> list[str]:
    """The languages that have this name or file ending: `h` is both C's and C++'s."""
    return _languages().get(name.strip().lower(), [])


def syntax_tree(code: str, language: str) -> "SgNode":
    from ast_grep_py import SgRoot

    return SgRoot(code, language).root()


@lru_cache(maxsize=5_000)
def _read(serialised: str) -> Check:
    if not isinstance(table := json.loads(serialised), dict):
        example = 'check = { language = "python", pattern = "print($$$)" }'
        raise CodemateError("It is not a table.", f"Write it like {example}.")
    table = {key.strip().lower(): value for key, value in table.items()}
    if unknown := next((key for key in table if key not in _KEYS), None):
        fix = did_you_mean(unknown, _KEYS) or f"The keys are {', '.join(_KEYS)}."
        raise CodemateError(f"It has an unknown key, {unknown}.", fix)
    if ("pattern" in table) == ("rule" in table):
        raise CodemateError("It needs either a pattern or a rule.", "Give exactly one of them.")
    if not isinstance(table.get("off", False), bool):
        raise CodemateError("Its `off` is neither true nor false.", "Write it without quotes.")
    names, files, bad, good = (_strings(table, key) for key in _LISTS)
    if unknown := next((name or '""' for name in names or [""] if not languages_of(name)), None):
        known = ", ".join(_table("names"))
        raise CodemateError(f"ast-grep has no language {unknown}.", f"Give one of {known}.")

    rule = table["rule"] if "rule" in table else {"pattern": table["pattern"]}
    if _far_searches(table) > _MOST_FAR_SEARCHES:
        raise CodemateError("It could take minutes on one file.", "Nest at most two `stopBy`.")
    config = {"rule": rule, "constraints": table.get("constraints")}
    languages = [one for name in names for one in languages_of(name)]
    configs = {one: _for_language(config, one, languages) for one in languages}
    _prove(configs, bad, good)
    # ast-grep takes a pattern that is not code, and then never matches it.
    for pattern in () if bad else _patterns(config):
        if not any(_readings(pattern, language) for language in languages):
            raise CodemateError(
                f"The pattern `{pattern}` is not a whole expression, statement or type.",
                "Complete it, or show that it works with a `bad` example.",
            )
    for language, dialect in _table("dialects").items():
        if language in configs and _compiles(configs[language], dialect):
            configs[dialect] = configs[language]
    return Check(configs, matcher(files) if files else None)


def _prove(configs: Mapping[str, Any], bad: list[str], good: list[str]) -> None:
    """An example may be in any one of the check's languages."""
    for example in ("", *bad, *good):
        matches = [_matches(config, example, language) for language, config in configs.items()]
        if example in bad and not any(matches):
            raise CodemateError(f"It misses its bad example `{example}`.", "Change one of them.")
        if example in good and any(matches):
            raise CodemateError(f"It flags its good example `{example}`.", "Change one of them.")


def _patterns(part: Any) -> Iterator[str]:
    """Each plain pattern in `part` of a configuration."""
    if isinstance(part, dict) and isinstance(part.get("pattern"), str):
        yield part["pattern"]
    for inner in (
        part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    ):
        yield from _patterns(inner)


@lru_cache(maxsize=5_000)
def _readings(pattern: str, language: str) -> tuple[Any, ...]:
    """The rules that find `pattern` in each place where it is code. None if it is code nowhere.

    ast-grep reads it only as a whole file, in which `any` is no type and `color: red` a selector.
    """
    bare = pattern.strip().rstrip(";")
    rules: list[Any] = []
    as_given: Any = {"pattern": pattern}
    plain = [as_given] if _compiles({"rule": as_given}, language) else []
    filled = dict.fromkeys(re.sub(r"\${3}\w*", many, bare) for many in ("x", ""))
    for code, place in product(filled, ("HERE", "HERE;", *_table("places").get(language, ()))):
        sample = re.sub(r"\$[A-Z_][A-Z_\d]*\b", "x", code)
        tree = syntax_tree(place.replace("HERE", sample), language)
        if tree.find(kind="ERROR") or any(tree.find(**rule) for rule in rules):
            continue
        kinds = [node.kind() for node in _spanning(tree, sample)]
        context = place.replace("HERE", bare)
        placed = [{"pattern": {"context": context, "selector": kind}} for kind in kinds[::-1]]
        usable = (rule for rule in (*plain, *placed) if _compiles({"rule": rule}, language))
        rules += [rule for rule in usable if tree.find(**rule)][:1]
    return (*rules, *(rule for rule in plain if rules and rule not in rules))


def _spanning(node: "SgNode", code: str) -> Iterator["SgNode"]:
    """The named nodes that are `code` and no more, outermost first."""
    if node.is_named() and node.text().strip() == code:
        yield node
    for child in node.children():
        yield from _spanning(child, code)


def _matches(config: Any, code: str, language: str) -> bool:
    try:
        return syntax_tree(code, language).find(config) is not None
    except Exception as error:  # ast-grep raises that very class, with a chain of causes.
        causes = str(error).partition("\n\nStack backtrace")[0]
        cause = " ".join(re.split(r"\n +\d+: ", causes)[-1].split()).rstrip(".")
        raise CodemateError(f"ast-grep refuses it for {language}: {cause}.") from error


def _compiles(config: Any, language: str) -> bool:
    try:
        _matches(config, "", language)
    except CodemateError:
        return False
    return True


def _for_language(part: Any, language: str, languages: Collection[str]) -> Any:
    """`part` of a configuration, as one of the check's `languages` needs it.

    A pattern gets all its readings, and `any` loses the choices that are for the other languages.
    """
    if isinstance(part, list):
        return [_for_language(one, language, languages) for one in part]
    if not isinstance(part, dict):
        return part
    given = {key: one for key, one in part.items() if one is not None}
    if len(languages) > 1 and isinstance(choices := given.get("any"), list):
        own = [one for one in choices if not _is_foreign(one, language, languages)]
        given["any"] = own or choices
    adapted = {key: _for_language(one, language, languages) for key, one in given.items()}
    if isinstance(pattern := part.get("pattern"), str):
        readings = _readings(pattern, language)
        if len(readings) == 1:
            adapted |= readings[0]
        elif readings and isinstance(others := adapted.get("all", []), list):
            del adapted["pattern"]
            adapted["all"] = [{"any": list(readings)}, *others]
    return adapted


def _is_foreign(rule: Any, language: str, languages: Collection[str]) -> bool:
    config = {"rule": rule}
    return not _compiles(config, language) and any(_compiles(config, one) for one in languages)


def _far_searches(part: Any) -> int:
    """How deeply `stopBy` is nested. Each level may walk the whole file for each node."""
    if isinstance(part, list):
        return max(map(_far_searches, part), default=0)
    if not isinstance(part, dict):
        return 0
    inner = _far_searches(list(part.values()))
    return inner if part.get("stopBy", "neighbor") == "neighbor" else inner + 1


def _strings(table: Mapping[str, Any], key: str) -> list[str]:
    values = value if isinstance(value := table.get(key, []), list) else [value]
    if not all(isinstance(one, str) for one in values):
        raise CodemateError(f"Its `{key}` is not text.", "Give a string, or a list of them.")
    return values


@cache
def _languages() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for language, more in _table("names").items():
        for name in (language, *more.split()):
            found.setdefault(name, []).append(language)
    return found


def _table(name: str) -> dict[str, Any]:
    return dict(data_table(__package__, "check_languages.toml")[name])
