"""Finds credentials in code, configuration and output: by their shape, or by what they are called.

Every pattern takes linear time: it finds a candidate of bounded length, which code then judges.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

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
    ("a service's key", r"hooks\.slack\.com/services/(?P<value>[\w/]{20,})"),
    ("a service's key", r"discord(?:app)?\.com/api/webhooks/(?P<value>[\w/-]{30,})"),
)
_URL_PASSWORD = r"""://(?P<user>[^\s/:@"']*+):(?P<value>[^\s/@"'$<{*][^\s/"']{2,500})@"""
_KEY_START = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d+"
_KEY_END = r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----|Private-MAC"
_KEY_CHARACTERS = 20_000
_ASSIGNED = r"""
    (?: (?P<password> pass(?:word|wd|phrase)? | pwd ) | secret | token | key(?:[-_]data|_base)?
      | auth | credentials? )
    (?: \\?["']? \]? (?::\ ?(?:str|string)\b)? [ \t]{0,40}+ (?P<link> =>|:=|[:=] ) [ \t]{0,40}+
      | (?P<tag> > ) )
    (?: b? \\?(?P<quote>["']) (?P<quoted> [^\s"'\\]{6,500}+ ) \\?(?P=quote)
      | (?P<bare> [^\s"'`\\;,<>&(){}\[\]]{6,500}+ ) )
"""
# Other ways to pair a name with a value. Prose and code look like these, so the value must be
# random, unless a `value` field says what it is.
_PAIRED = r"""
    (?: (?P<password> pass(?:word|wd|phrase)? | pwd ) | secret | token | key )
    (?: ["']? ,? \s{1,40}+ ["']?(?P<field> value )["']? [:=]\ ?
      | ["'] ,\s{0,40}+ (?:default=)? (?=["'])
      | ["']? (?: :?\ (?:&(?:'static\ )?str|string|\[\]byte) )? \ ?[:=]\ ?
      | \ {1,40}+ )
    (?= ["'`]? (?P<value> [\w+/.!@#$%^*-]{6,500}+ ={0,2} ) (?! [(\[:] ) )
"""
_OPEN_KEY_NAME = r"PUB|CACHE|PRIMARY|FOREIGN|SORT|PARTITION|IDEMPOTENCY|GPG|STORAGE|SITE|TEST"
_SECRET_KEY_NAME = (
    r"(?:api|access|account|app|auth|client|encryption|license|master|private|secret|service"
    r"|signing|subscription)[-_]?key"
)
_PLACEHOLDER = r"example|sample|dummy|your|xxxx|placeholder|change_?-?me|redacted|\*\*\*|\.\.\."
_STAND_IN = (
    r"(?:my|the|some|new|old|db|user|test|admin|root|super|top|not)?[-_]?"
    r"(?:pass(?:word|wd)?|pwd?|secret|token|test(?:ing)?|admin|root|postgres|mysql|guest|foo|bar"
    r"|baz|required|optional|string|hidden|none|null|false|true)[-_]?\d{0,3}"
)
_REFERENCE = r"[$%{<~/!@#*].*[}>)%s]|\$\w+|[~.]?/.*|.*(?:://|\$\{|\{\{|%\().*|[A-Z]+(?:_[A-Z\d]+)+"
_PASSWORD_HASH = r"\$?(?:\w+\$){2}"
_SOURCE_PATH = r"\.(?:pyi?|[cm]?[jt]sx?|vue|go|rs|java|kt|scala|rb|php|cs|swift|[ch](?:pp)?|cc)$"
_TEST_PATH = r"(?:^|/)(?:tests?|specs?|__tests__|docs?|examples?)/|(?:^|[/._])(?:tests?|spec)[._]"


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
        for found in _compiled(shape).finditer(text):
            yield from _prefixed(found, kind)
    for kind, shape in _PLACED:
        for found in _compiled(shape).finditer(text):
            value = found["value"]
            if re.search(r"\d|=$", value) or _is_random(value):
                yield Credential(*found.span("value"), kind, _is_stand_in(value))
    for found in _compiled(_URL_PASSWORD).finditer(text):
        value = found["value"]
        doubtful = len(value) < 6 or value == found["user"] or _is_stand_in(value)
        yield Credential(*found.span("value"), "a password in a URL", doubtful)


def assigned_credentials(text: str, path: str = "") -> Iterator[Credential]:
    """Literal values under a name such as `DB_PASSWORD` or `apiKey`.

    Tests and manuals are full of made-up passwords, so at such a `path` only a random one counts.
    """
    is_test = bool(_compiled(_TEST_PATH).search(path))
    is_source = bool(_compiled(_SOURCE_PATH).search(path))
    lowered = text.encode("ascii", "replace").decode().lower()  # Its offsets are those of `text`.
    yield from _paired_credentials(text, lowered, is_test=is_test)
    for found in _compiled(_ASSIGNED, re.VERBOSE).finditer(lowered):
        start, end = found.span("quoted" if found["quoted"] else "bare")
        before = text[max(found.start() - 80, 0) : start].rpartition("\n")[2]
        name, value, after = _name(text, found, start), text[start:end], text[end : end + 2]
        if not _names_a_secret(name, found) or _is_stand_in(value):
            continue
        if found["bare"] and (after[:1] in ("(", "[") or (found["tag"] and after != "</")):
            continue
        if _is_user_in_url(text, start):
            continue
        if found["bare"] and is_source and re.fullmatch(r"[\w$.!?*:]+", value):
            continue  # Without quotes, it is an expression.
        # A line of an environment file holds no code, so any value there is the real thing.
        is_variable = re.search(r"""(?:^|[\s:])[A-Z][A-Z\d_]*=["']?\Z""", before)
        is_code = found["bare"] and re.fullmatch(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|\w+_\w+", value)
        if _is_random(value):
            yield Credential(start, end, "a password" if found["password"] else "a key or a token")
        elif not is_test and not (is_code and not is_variable):
            is_mixed = re.search(r"[A-Za-z]", value) and re.search(r"[\d!@#$%^&*]", value)
            if found["password"] or "secret" in found[0][:6]:
                if is_mixed or (is_variable and after[:1] != ","):
                    yield Credential(start, end, "a password")
            elif is_mixed and (is_variable or len(value) >= 20):
                yield Credential(start, end, "a key or a token")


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
        if not re.search(r"\d", value) and not _is_random(value):
            return
        is_name = not _is_random(value) and not any(
            re.search(r"\d", run) for run in re.findall(r"[A-Za-z\d]{14,}", value)
        )
    elif is_name and re.search("[_-]", value[11:]):
        return
    else:
        is_name = False
    yield Credential(*found.span(), kind, is_name or _is_placeholder(value))


def _private_keys(text: str) -> Iterator[Credential]:
    """Each line of a key's body, also when it is quoted or numbered, or has lost one end."""
    starts = [(found.end(), True) for found in _compiled(_KEY_START).finditer(text)]
    ends = [(found.start(), False) for found in _compiled(_KEY_END).finditer(text)]
    marks = [(0, False), *sorted(starts + ends), (len(text), True)]
    for (start, opens), (end, opens_next) in pairwise(marks):
        if opens:
            yield Credential(start - 1, start - 1, "a private key", doubtful=True)
            yield from _key_body(text, _lines(text, start, min(end, start + _KEY_CHARACTERS)))
        elif not opens_next:
            yield from _key_body(text, _lines(text, max(start, end - _KEY_CHARACTERS), end)[::-1])


def _lines(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """A string in JSON or in code has `\\n` for its line ends."""
    breaks = (found.span() for found in _compiled(r"\n|\\[rn]").finditer(text, start, end))
    return [(one[1], two[0]) for one, two in pairwise([(0, start), *breaks, (end, 0)])]


def _key_body(text: str, lines: list[tuple[int, int]]) -> Iterator[Credential]:
    misses, follows_body = 0, False
    for start, end in lines:
        runs = list(_compiled(r"[A-Za-z0-9+/]{2,}+={0,2}").finditer(text, start, end))
        body = [run for run in runs if len(run[0]) >= 16 and not run[0].islower()]
        body = [run for run in body if len(run[0]) >= 40 or re.search(r"\d|[A-Z]{3}", run[0])]
        last = [run for run in runs[-1:] if len(run[0]) % 4 == 0 and not run[0].islower()]
        last = [run for run in last if run[0][-1] == "=" or (follows_body and run.end() == end)]
        follows_body = bool(body)
        for run in (*body, *last):
            yield Credential(*run.span(), "a private key", _is_placeholder(run[0][:12]))
        # Headers such as `Proc-Type:`, and the quotes between pieces of a string, are no end.
        is_header = re.search(r"(?:Proc-Type|DEK-Info|Version|Comment): ", text[start:end])
        misses = 0 if body else misses + (bool(runs) and not is_header)
        if misses > 3:
            return


def _paired_credentials(text: str, lowered: str, *, is_test: bool) -> Iterator[Credential]:
    """As in `define("DB_PASSWORD", …)`, `--token …`, and the `name` and `value` of XML or YAML."""
    for found in _compiled(_PAIRED, re.VERBOSE).finditer(lowered):
        start, end = found.span("value")
        value = text[start:end]
        is_password = found["password"] and found["field"] and not is_test
        if not (_is_random(value) or (is_password and re.search(r"[\d!@#$%^*]", value))):
            continue
        if _is_user_in_url(text, start):
            continue
        name = _name(text, found, start)
        is_constant = re.fullmatch(r"[A-Z\d_]+_KEY", name) and not re.search(_OPEN_KEY_NAME, name)
        if (is_constant or _names_a_secret(name, found)) and not _is_stand_in(value):
            yield Credential(start, end, "a password" if found["password"] else "a key or a token")


def _is_user_in_url(text: str, value_start: int) -> bool:
    """Such as `x-access-token`. The URL's own rule finds the password after it."""
    return bool(re.search(r"://[^\s/]*\Z", text[max(value_start - 100, 0) : value_start]))


def _name(text: str, found: re.Match[str], value_start: int) -> str:
    """The whole of the name whose last word begins the match."""
    head = re.split(r"[^\w.-]", text[max(found.start() - 40, 0) : found.start()])[-1]
    return head + re.split(r"[^\w-]", text[found.start() : value_start])[0]


def _names_a_secret(name: str, found: re.Match[str]) -> bool:
    word = found[0][:4]
    if word.startswith("key"):
        return bool(_compiled(_SECRET_KEY_NAME, re.IGNORECASE).search(name))
    if re.search(r"(?i:csrf|xsrf|page|next|sync|public_?key)[-_]?(?i:token)$|^(?:OLD)?PWD$", name):
        return False
    is_short_word = word == "auth" or found["password"] in ("pass", "pwd")
    return not is_short_word or bool(re.search(r"(?:^|[._-])(?i:auth|pass|pwd)$|[a-z]P", name))


def _is_random(value: str) -> bool:
    """Whether it changes between digits, capitals and small letters more often than words do."""
    kinds = [
        "d" if c.isdigit() else "U" if c.isupper() else "l" for c in value[:200] if c.isalnum()
    ]
    changes = sum(one != two and one + two != "Ul" for one, two in pairwise(kinds))
    return len(kinds) >= 16 and value.isascii() and changes >= 0.27 * len(kinds)


def _is_placeholder(value: str) -> bool:
    return bool(_compiled(_PLACEHOLDER, re.IGNORECASE).search(value))


def _is_stand_in(value: str) -> bool:
    """Whether it only stands for a password: a placeholder, a variable, a path or a hash."""
    return bool(
        _is_placeholder(value)
        or not value.isascii()
        or _compiled(_STAND_IN, re.IGNORECASE).fullmatch(value)
        or (_compiled(_REFERENCE).fullmatch(value[:200]) and not _is_random(value))
        or _compiled(_PASSWORD_HASH).match(value)
    )


@cache
def _compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(pattern, flags | re.ASCII)
