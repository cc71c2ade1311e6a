"""Finds credentials in code, configuration and output: by their shape.

Every pattern takes linear time: it finds a candidate of bounded length, which code then judges.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from codemate.workspace.placeholders import PLACEHOLDER

_SHAPES = {
    "an API key": r"(?:sk|rk)[-_][\w-]{20,}|AIza[\w-]{30,}",
    "an access token": (
        r"(?:gh[pousr]_|github_pat_|glpat-|glrt-|xox[abprs]-|xapp-|hf_|npm_|pypi-)[\w-]{20,}"
    ),
    "a service's key": (
        r"(?:gsk_|xai-|pplx-|whsec_|shpat_|dop_v1_|dckr_pat_|ya29\.|SG\.|LTAI|GOCSPX-|hvs\.|sbp_"
        r"|lin_api_|AGE-SECRET-KEY-)[\w.-]{18,}"
    ),
    "an AWS key": r"(?:AKIA|ASIA)[A-Z0-9]{16}",
}
# Prefixes that ordinary names have too, as in `sk-fading-circle` and `hf_hub_download`.
_COMMON_PREFIXES = ("sk", "rk", "hf_", "npm_", "pypi-", "xai-", "SG.", "hvs.", "xapp-", "ASIA")
# What gives these away stands around the `value`.
_PLACED = (
    ("an access token", r"(?P<value>eyJ(?<![\w-]eyJ)[\w-]{10,}+\.[\w-]{10,}+\.[\w-]{10,})"),
    ("an access token", r"earer(?<=[Bb]earer) (?P<value>[\w.=+/-]{20,})"),
    ("an access token", r": (?<=(?i:authorization): )(?i:basic|token) (?P<value>[\w+/-]{12,}=*)"),
    ("an access token", r"://(?P<value>[\w-]{20,}+)(?::(?:x-oauth-basic)?)?@"),
    ("a password", r"""curl [^\n]{0,200}?(?:-u|--user) ["']?[\w.@-]+:(?P<value>[^\s$<{"']{6,}+)"""),
    ("a password", r"""mysql[^\n]{0,200}? -p["']?(?!\d+:)(?P<value>[^\s$<{"']{6,}+)"""),
    ("a password", r"IDENTIFIED (?:WITH \w+ )?BY '(?P<value>[^\s'$]{4,200}+)'"),
    ("a password", r"""PASSWORD(?<=[ _]PASSWORD) ++["'](?P<value>[^\s"'$%{]{4,200}+)["']"""),
    ("a password", r":(?P<value>[^\s:\"'$%{]{6,200}?)@tcp\("),
    ("a service's key", r"hooks\.slack\.com/services/(?P<value>[\w/]{20,})"),
    ("a service's key", r"discord(?:app)?\.com/api/webhooks/(?P<value>[\w/-]{30,})"),
)
_URL_PASSWORD = r"""://(?P<user>[^\s/:@"'\[]*+):(?P<value>[^\s/@"'$<{*][^\s/"']{2,500})@"""
_KEY_START = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d+"
_KEY_END = r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----|Private-MAC"
_KEY_CHARACTERS = 20_000
_SAMPLE = (
    r"example|sample|dummy|your|xxxx|placeholder|(?:change|replace)_?-?me|redacted|\*\*\*|\.\.\."
)
_STOCK_PASSWORD = (
    r"(?:my|the|some|new|old|db|user|test|admin|root|super|top|not)?[-_]?"
    r"(?:pass(?:word|wd)?|pwd?|secret|token|test(?:ing)?|admin|root|postgres|mysql|guest|foo|bar"
    r"|baz)[-_]?\d?"
)
_KEYWORD = (
    r"required|optional|string|hidden|none|null|false|true|text|todo|unset|prompt|always|never"
    r"|enabled?|disabled?|default|undefined|empty|hashed|encrypted"
)
# A variable, a template's field, a path, an address, a version, YAML's tag or alias, a terminal's
# colour, or a form's rules.
_REFERENCE = r"""
    [{\[].* | <.*> | \(.*\) | %.*[%s] | @.*@ | __.*__ | \$(?:[A-Z_\d]+|[a-z_]+) | (?:~|\.\.?)/.*
  | /[a-z]*(?:/.*)? | /.*/.* | %[\w.]+%/.*
  | .*(?:://|\$[{(]|\{[{%]|%[({]|\#\{|<%).* | [A-Z]+(?:_[A-Z][A-Z\d]*)+
  | [!*][A-Za-z_-]+(?:\ .*)? | [~^>=<v\ ]*\d+\.[\dx*]+(?:[.,\ -].*)? | [^A-Za-z\d\u3040-\u9fff]+
  | \$[a-z_]\w*(?:\[|->).* | \\(?:033|x1[bB]|e|u001[bB])\[.* | (?:required|nullable|sometimes)\|.*
"""
_PASSWORD_HASH = r"\$?(?:\w+\$){2}"


class Credential(NamedTuple):
    """Where a credential is in a text. It never spans a line end."""

    start: int
    end: int
    kind: str  # Such as "an API key".
    doubtful: bool = False  # It may well be a placeholder, or a name.


def shaped_credentials(text: str) -> Iterator[Credential]:
    """Those that their own form, or the form of the text around them, gives away."""
    yield from _private_keys(text)
    for kind, shape in _SHAPES.items():
        for found in compiled(shape).finditer(text):
            yield from _prefixed(found, kind)
    for kind, shape in _PLACED:
        for found in compiled(shape).finditer(text):
            value = found["value"]
            if re.search(r"\d|=$", value) or is_random(value) or found[0].endswith("'"):
                yield Credential(*found.span("value"), kind, is_made_up(value))
    for found in compiled(_URL_PASSWORD).finditer(text):
        value = found["value"]
        doubtful = len(value) < 6 or value == found["user"] or is_made_up(value)
        yield Credential(*found.span("value"), "a password in a URL", doubtful)


def is_key_file(opening: str) -> bool:
    """Whether a file that opens so is a store of secrets, and not code that mentions one."""
    if re.match(r"\s*(?:Bag Attributes|-----BEGIN |PuTTY-User-Key-File)", opening):
        return any(not key.doubtful for key in _private_keys(opening))
    if not opening.lstrip().startswith("{"):
        return False
    is_state = '"terraform_version"' in opening and '"lineage"' in opening
    return is_state or ('"service_account"' in opening and "PRIVATE KEY-----" in opening)


def _prefixed(found: re.Match[str], kind: str) -> Iterator[Credential]:
    value, start = found[0], found.start()
    before = found.string[max(start - 2, 0) : start]
    if re.search(r"(?<!\\)[A-Za-z0-9]\Z", before):  # Inside a word; but `\n` ends one.
        return
    is_name = not re.search(r"[A-Z\d]", value[4:])
    if value.startswith(_COMMON_PREFIXES):
        is_words = re.fullmatch(r"(?:(?:[a-z]{1,13}+\d?|\d\d?[a-z]{0,2})(?:[-_.]++|$))++", value)
        if is_words or not (re.search(r"\d", value) or is_random(value)):
            return
        is_name = not is_random(value) and not any(
            re.search(r"\d", run) for run in re.findall(r"[A-Za-z\d]{14,}", value)
        )
    elif is_name and re.search("[_-]", value[11:]):
        return
    else:
        is_name = False
    yield Credential(*found.span(), kind, is_name or is_sample(value))


def _private_keys(text: str) -> Iterator[Credential]:
    """Each line of a key's body, also when it is quoted or numbered, or has lost one end."""
    starts = [(found.end(), True) for found in compiled(_KEY_START).finditer(text)]
    ends = [(found.start(), False) for found in compiled(_KEY_END).finditer(text)]
    marks = [(0, False), *sorted(starts + ends), (len(text), True)]
    for (start, opens), (end, opens_next) in pairwise(marks):
        if opens:
            yield Credential(start - 1, start - 1, "a private key", doubtful=True)
            yield from _key_body(text, _lines(text, start, min(end, start + _KEY_CHARACTERS)))
        elif not opens_next:
            yield from _key_body(text, _lines(text, max(start, end - _KEY_CHARACTERS), end)[::-1])


def _lines(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """A string in JSON or in code has `\\n` for its line ends."""
    breaks = (found.span() for found in compiled(r"\n|\\[rn]").finditer(text, start, end))
    return [(one[1], two[0]) for one, two in pairwise([(0, start), *breaks, (end, 0)])]


def _key_body(text: str, lines: list[tuple[int, int]]) -> Iterator[Credential]:
    misses, follows_body = 0, False
    for start, end in lines:
        runs = list(compiled(r"[A-Za-z0-9+/]{2,}+={0,2}").finditer(text, start, end))
        body = [run for run in runs if len(run[0]) >= 16 and not run[0].islower()]
        body = [run for run in body if len(run[0]) >= 40 or re.search(r"\d|[A-Z]{3}", run[0])]
        last = [run for run in runs[-1:] if len(run[0]) % 4 == 0 and not run[0].islower()]
        last = [run for run in last if run[0][-1] == "=" or (follows_body and run.end() == end)]
        follows_body = bool(body)
        for run in (*body, *last):
            yield Credential(*run.span(), "a private key", is_sample(run[0][:12]))
        # Headers such as `Proc-Type:`, and the quotes between pieces of a string, are no end.
        is_header = re.search(r"(?:Proc-Type|DEK-Info|Version|Comment): ", text[start:end])
        misses = 0 if body else misses + (bool(runs) and not is_header)
        if misses > 3:
            return


def is_random(value: str) -> bool:
    """Whether it changes between digits, capitals and small letters more often than words do."""
    kinds = [
        "d" if c.isdigit() else "U" if c.isupper() else "l" for c in value[:200] if c.isalnum()
    ]
    changes = sum(one != two and one + two != "Ul" for one, two in pairwise(kinds))
    return len(kinds) >= 16 and value.isascii() and changes >= 0.27 * len(kinds)


def is_token(value: str) -> bool:
    """Whether it is random, though it may open as a path or a variable does."""
    return is_random(value) and not re.search(r"\s|://|\$\{", value)


def is_sample(value: str) -> bool:
    return bool(compiled(_SAMPLE, re.IGNORECASE).search(value))


def is_stock_password(value: str) -> bool:
    """Whether it is one like `root` or `secret`, which outside configuration is only an example."""
    return bool(compiled(_STOCK_PASSWORD, re.IGNORECASE).fullmatch(value))


def is_made_up(value: str) -> bool:
    is_stock = is_stock_password(value.removesuffix("123"))
    return is_stock or is_sample(value) or is_reference(value)


def is_reference(value: str) -> bool:
    """Whether it only stands for a password, as a variable, a path or a hash does."""
    return bool(
        PLACEHOLDER.search(value)
        or compiled(_KEYWORD, re.IGNORECASE).fullmatch(value)
        or (compiled(_REFERENCE, re.VERBOSE).fullmatch(value[:200]) and not is_token(value))
        or compiled(_PASSWORD_HASH).match(value)
    )


@cache
def compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(pattern, flags | re.ASCII)
