"""Finds credentials by where they stand: after a name such as `password`, or a program's option.

Every pattern takes linear time: it finds a candidate of bounded length, which code then judges.
"""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from codemate.workspace.credentials import (
    Credential,
    compiled,
    is_made_up,
    is_random,
    is_reference,
    is_sample,
    is_stock_password,
    is_token,
)

_OPTION = r"""
    -(?<=\ -) (?: -?(?:password|requirepass|(?:src|dest)?(?:store|key)pass) [ ]
                | pass(?:in|out|word)? [ ] pass: | (?P<short> [apPuUw][ ] | p ) )
    (?: (?<=[uU][ ]) ["']? [\w.@-]++ [:%] | (?<![uU][ ]) (?P<quote> ["'] )? )
    (?P<value> (?(quote) [^\n"'$]{4,200}+ (?=["']) | [^\s"'`$<{\[%-] [^\s"'`;|&]{3,200}+ ) )
    (?= (?P<last> [ \t\r]*+ (?:$|[-\\|;&"']) )? )
"""
_ASSIGNED = r"""
    (?P<word> pass(?:word|wd|phrase|code)? | pwd? | psk | secret | salt | pepper | token
            | key(?:[-_]data|_base)? | auth | credentials? )
    (?: [-_]? \d\d? | (?P<suffix> \.? (?: (?!pass|pw|secret|token|key) [\w-] ){2,30}+ ) )?
    (?: \\?["']? \]? (?: :?\ [&\w\[\]]{1,30}+ (?=\ =\ \w?["'`]) )? [ \t]{0,40}+
        (?P<link> =>|:=|\?=|:-|:(?![?:])|= ) (?: \ (?:[|>]-?|\() \r?\n | \ !!str )? [ \t]{0,40}+
      | (?: \( | (?:["'][)\]])? \ (?:or|\|\||\?\?)\  ) (?=["'])
      | (?P<tag> "?> (?:<!\[cdata\[)? | </key> \s{0,40}+ <string> )
      | (?P<gap> [ \t]{1,40}+ ) (?= \S{4,500}+ [ \t\r]*+ $ | ["'] ) )
    (?= [br@]? (?P<quote> "{3} | '{3} | \\?["'`] )
        (?P<quoted> (?: (?P=quote){2} | (?!(?P=quote)) (?:\\.|.) ){4,500}+ ) (?P=quote)
      | (?P<bare> [^\s"'`\\;,<>&(){}\[\]]{0,500}+ ) )
"""
# A name for several secrets, with those that it holds: in brackets, indented, or as a section.
_GROUP = r"""
    (?P<word> passwords? | secrets | tokens | api[-_]?keys | credentials )
    (?: ["']? [ \t]*+ (?:[:=]|=>) [ \t]*+ (?= [{\[] (?P<bracketed> [^{}\[\]]{1,3000}+ ) [}\]] )
      | : [ \t\r]*+ (?= (?P<indented> (?: \n (?![^\s\#-]) .{0,500}+ ){1,100}+ ) )
      | \] [ \t\r]*+ (?= (?P<section> (?: \n (?!\[) .{0,500}+ ){1,100}+ ) ) )
"""
_MEMBER = r"""
    (?:^|(?<=,)) [ \t]*+ (?:-\ )?
    (?: ["']?(?P<key> [^\s"':=,\#]++ )["']? \ *+ (?:=>|[:=]) \ *+ )?+
    (?: (?P<quote> ["'] ) (?P<quoted> (?: \\. | (?!(?P=quote)). )++ ) (?P=quote)
      | (?P<bare> [^\s,\#][^\s,]*+ ) )
    (?= [ \t\r]*+ (?:$|[,\#]) )
"""
_DESCRIBES = r"""\b(?:type|description)["']? *[:=]"""  # A field of that name, as a schema does.
# Each is as long as what it stands for, so that no offset changes.
_RESPELLED = {
    **dict.fromkeys(("密码", "密碼", "口令", "密钥", "秘钥", "密鑰", "令牌"), "pw"),
    "パスワード": "__pwd",
    "暗証番号": "_pwd",
    "秘密鍵": "pwd",
    "シークレット": "secret",
    "トークン": "_psk",
    "APIキー": "__psk",
    "：": ":",
    "＝": "=",
    "\u3000": " ",
}
# In a store of secrets, a name needs only one telling part, and a long word needs none.
_STORED = r"""
    ^(?:export\ )? (?:\w{1,80}_)? (?: (?:PASS(?:WORD)?|SECRET|TOKEN) (?:_\w{1,80})? | KEY )
        = ["']? (?=\S{0,500}?[A-Za-z]) (?P<named> [^\s"']{6,500}+ ) (?=["']?\s*?$)
  | = ["']? (?P<word> [a-z\d]{16,500}+ ) (?=["']?\s*?$)
  | \ password\ (?P<netrc> \S{4,500}+ ) (?=\s*?$)
  | ^[\w.*-]++ : (?:\d+|\*) : [\w*-]++ : [\w*-]++ : (?P<pgpass> \S{4,500}+ )
"""
# What stands before the name of a setting that has its line to itself, and then the whole value.
_LINE_OPENING = r"[\s#;+-]*(?:(?:export|set|ENV|ARG) +)?[\w.\[\]\x80-\uffff-]*"
_REST_OF_LINE = r"""(?:&[\w-]+ +)?(?!["'])([^\r\n]{0,500}?)[,;]?(?:[ \t]++[#;].*|[ \t\r]*+)$"""
# Other ways to pair a name with a value. Prose and code look like these, so the value must be
# random, unless a `value` field says what it is.
_PAIRED = r"""
    (?P<word> pass(?:word|wd|phrase)? | pwd | secret | token | key )
    (?: ["']? ,? \s{1,40}+ ["']?(?P<field> value )["']? [:=]\ ?
      | ["'] (?P<comma> , ) \s{0,40}+ (?:default=)? (?=["'])
      | ["']? (?: :?\ (?:&(?:'static\ )?str|string|\[\]byte) )? \ ?[:=]\ ?
      | \ {1,40}+ )
    (?= ["'`]? (?P<value> [\w+/.!@#$%^*-]{4,500}+ ={0,2} ) (?! [(\[:] | ["']\ ?: ) )
"""
_OPEN_KEY_NAME = r"PUB|CACHE|PRIMARY|FOREIGN|SORT|PARTITION|IDEMPOTENCY|GPG|STORAGE|SITE|TEST|ROUT"
_SECRET_KEY_NAME = (
    r"(?:api|access|account|app|auth|client|encryption|license|master|private|secret|service"
    r"|signing|subscription|jwt|hmac|aes|crypto?|shared|webhook)[-_.]?key"
)
_SECRET_TOKEN_NAME = (
    r"(?:api|access|auth|bot|bearer|refresh|private|secret|admin)[-_]?token|(?-i:TOKEN)"
)
_OTHER_NAME = (
    r"(?i:(?:csrf|xsrf|page|next|sync|public_?key)[-_]?token|(?:existing|pull|tls)[-_]?secret)$"
    r"|^(?:OLD)?PWD$|(?i:(?:proxy|fastcgi|uwsgi|grpc|scgi|memcached)_pass)$"
)
# These words end others too, as in `bypass` and `oauth`.
_SHORT_WORDS = ("pass", "pw", "pwd", "psk", "salt", "auth")
_WHOLE_WORD = (
    r"(?:^|[^A-Za-z\d]|(?i:require|master|root|db|admin|store|key|bind|smtp|mail|ftp|user|sql))"
    r"(?i:{})|[a-z]{}"
)
_NO_NAME = r"""\? ?["']$|["']/[\w/:]*$"""  # A branch of a conditional, or a route.
_PHRASE = r"[a-z\d]\S*(?: [a-z\d]\S*){2,7}|(?=.*\d)\w+(?: \w+[!?]?){1,3}"
_MENTIONS_SECRET = r"(?i)pass|pwd|secret|token|key(?![a-z])|credential"
_CJK_LABEL = (
    r"(?i)pw|pass|secret|key|[\s，。、（(请請填你您]"
    r"|输入|輸入|必须|不能|错误|入力|必須|ください"
)
_NAMES_VARIABLE = r"PASS|PWD?|SECRET|TOKEN|KEY|CRED|ENV|HERE|_ME$|^(?:NOT|TO)_"
_CHOICE = r"(?i).{,7}|\d+\w?|\w+(?:ed|al|ic|ing|ory|ive)|.*[ /].*"  # Such as `strict`, `automatic`.
_EXPRESSION = r"@?[a-z_]\w*(?:\.[A-Za-z_]\w*)+|[a-z_][a-z\d]*_\w+|[A-Za-z_.]+"
_SOURCE_PATH = (
    r"\.(?:pyi?|[cm]?[jt]sx?|vue|go|rs|java|kts?|scala|rb|php|cs|swift|[ch](?:pp)?|cc|tf|exs?|lua"
    r"|dart|gradle|groovy|hs)$"
)
_CONFIGURATION_PATH = r"""
    (?: \.(?:ya?ml|toml|ini|cfg|co?nf|config|properties|env|json[c5]?|xml|tfvars|service)
      | \.(?:(?:ba|z)?sh|bat|cmd|hcl|plist)
      | (?:^|/) (?: conf(?:ig)?s?(?:/[\w-]+)?(?:\.txt)? | Makefile )
      | (?:^|/) (?: \.env[\w.-]* | \.\w+rc | Dockerfile[\w.-]* | (?:group|host)_vars/[\w.-]+ ) )
    (?: \.(?:example|sample|template|dist|default|local|prod|j2|erb|tm?pl|in|bak) )? $
"""
_TRANSLATION_PATH = (
    r"(?i)(?:^|/)(?:(?:locales?|i18n|l10n|intl|lang(?:uage)?s?|translations?|messages)[/._]"
    r"|(?:en|zh|ja|ko|de|fr|pt|ru)(?:[-_][a-z]{2,4})?\.\w+$)"
)
_MANIFEST_PATH = r"(?:^|/)(?:package|composer)(?:-lock)?\.json$"  # Of scripts and versions.
_TEST_PATH = (
    r"(?i:(?:^|/)(?:tests?|specs?|__tests__|docs?|documentation|examples?)/)"
    r"|(?:^|[/._])(?:tests?|spec)[._]|[a-zA-Z]Tests?\.\w+$"
)


def _given_as_options(text: str) -> Iterator[Credential]:
    """As in `redis-cli -a …`. After a long option, a plain word may be that of a manual."""
    for found in compiled(_OPTION, re.VERBOSE | re.MULTILINE).finditer(text):
        value, before = found["value"], text[max(found.start() - 200, 0) : found.start() - 1]
        command = re.split(r"[\n|;&]", before.replace("\\\n", " "))[-1]
        if option := found["short"]:
            programs = rf"(?<![\w-])(?:{_table()['options'][option]})(?!\S)"
            is_ports = re.fullmatch(r"[\d.:]+:\d+", value)
            is_given = bool(re.search(programs, command)) and not is_ports
        else:
            is_given = found["last"] is not None and bool(command.strip())
        if is_given and not re.fullmatch(r"[A-Z]+", value):
            yield Credential(*found.span("value"), "a password", is_made_up(value))


def is_configuration(path: str) -> bool:
    """Whether a value in such a file is data, and never an expression or a label."""
    is_data = compiled(_CONFIGURATION_PATH, re.VERBOSE | re.IGNORECASE).search(path)
    return bool(is_data and not compiled(f"{_TRANSLATION_PATH}|{_MANIFEST_PATH}").search(path))


def assigned_credentials(text: str, path: str, *, is_store: bool) -> Iterator[Credential]:
    """Literal values under a name such as `DB_PASSWORD` or `apiKey`.

    The code of tests and manuals is full of made-up passwords, and a translation of labels, so
    there only a random value counts. In a store of secrets, a random one counts under any name.
    """
    is_data = is_store or is_configuration(path)
    is_source = bool(compiled(_SOURCE_PATH).search(path))
    only_random = not is_data and any(
        compiled(pattern).search(path)
        for pattern in (_TEST_PATH, _TRANSLATION_PATH, _MANIFEST_PATH)
    )
    for word, spelling in () if text.isascii() else _RESPELLED.items():
        text = text.replace(word, spelling)
    lowered = text.encode("ascii", "replace").decode().lower()  # Its offsets are those of `text`.
    yield from _paired_credentials(text, lowered, only_random=only_random, is_data=is_data)
    given = _given_as_options(text)
    yield from (one for one in given if not only_random or is_random(text[one.start : one.end]))
    if not only_random:
        yield from _grouped_credentials(text, lowered, is_data=is_data, is_source=is_source)
    for found in compiled(_ASSIGNED, re.VERBOSE | re.MULTILINE).finditer(lowered):
        if found["gap"] and not (is_data or (is_source and found["quoted"])):
            continue
        setting = _setting(text, found, is_data=is_data, is_source=is_source)
        if setting and _is_secret(setting, only_random=only_random):
            yield setting.credential
    if is_store:
        yield from _stored_credentials(text)


def _grouped_credentials(
    text: str, lowered: str, *, is_data: bool, is_source: bool
) -> Iterator[Credential]:
    """What `passwords:` and the like hold. Under `secrets:` there are often only names."""
    for found in compiled(_GROUP, re.VERBOSE).finditer(lowered):
        start, end = found.span(found.lastgroup or 0)
        heading = text[max(found.start() - 80, 0) : found.start()].rpartition("\n")[2]
        if not found["bracketed"] and (is_source or not re.fullmatch(r"[ \t\[]*[\w.-]*", heading)):
            continue
        if found["indented"]:
            depth = len(heading) - len(heading.lstrip())
            outside = compiled(rf"\n(?! {{{depth}}}[ -]) *[^\s#]").search(text, start, end)
            end = outside.start() if outside else end
        is_schema = compiled(_DESCRIBES).search(text, start, end) and found["word"] == "password"
        for member in compiled(_MEMBER, re.VERBOSE | re.MULTILINE).finditer(text[start:end]):
            group = "quoted" if member["quoted"] else "bare"
            key, are_passwords = member["key"] or "", found["word"] == "passwords"
            if is_schema and key not in ("default", "value"):
                continue
            is_login = not are_passwords and re.search("(?i)user|login", key)
            if (is_source and group == "bare") or _ends_in(key, "attributes") or is_login:
                continue
            value, position = member[group], start + member.start(group)
            setting = _Assignment("password", "password", value, position, True, is_data)
            is_long = key and len(value) >= 12 and not re.search(f"{_MENTIONS_SECRET}|[./]", value)
            is_likely = (is_data and (are_passwords or is_long)) or _looks_chosen(value)
            if is_likely and _is_secret(setting, only_random=False):
                yield setting.credential


def _ends_in(name: str, listed: str) -> bool:
    last = "".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)[-1:]).lower()
    return not {last, last.removesuffix("s")}.isdisjoint(_table()[listed].split())


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _looks_chosen(value: str) -> bool:
    """Whether it is unlike a name, a word or a number, even where little says that it is secret."""
    is_name = re.fullmatch(r"[a-z\d_.:/@-]+|[A-Za-z]+\d?|[A-Z\d_]+", value)
    has_both = re.search(r"[A-Za-z]", value) and re.search(r"[\d!@#$%^&*]", value)
    is_dated = re.fullmatch(r"[A-Za-z]{4,}[_.-]?\d{4,}", value)
    is_plain = len(value) < 8 or re.search(r"[\s\\(\[{<]", value) or not has_both
    return is_token(value) or bool(is_dated or not (is_name or is_plain))


def _stored_credentials(text: str) -> Iterator[Credential]:
    for run in compiled(r"[\w+/-]{20,}+=*").finditer(text):
        if is_random(run[0]):
            yield Credential(*run.span(), "a key or a token")
    for found in compiled(_STORED, re.VERBOSE | re.MULTILINE).finditer(text):
        if not is_made_up(found[group := found.lastgroup or 0]):
            yield Credential(*found.span(group), "a password")


class _Assignment(NamedTuple):
    """A name that ends in a `word` such as "password" or "token", with its value."""

    name: str
    word: str
    value: str
    start: int
    is_literal: bool  # Otherwise it may be an expression, or the next word of a sentence.
    is_data: bool

    @property
    def is_password(self) -> bool:
        return self.word.startswith(("pass", "pw"))

    @property
    def credential(self) -> Credential:
        kind = "a password" if self.is_password else "a key or a token"
        return Credential(self.start, self.start + len(self.value), kind)


def _setting(
    text: str, found: re.Match[str], *, is_data: bool, is_source: bool
) -> _Assignment | None:
    start, end = found.span("quoted" if found["quoted"] else "bare")
    before = text[max(found.start() - 80, 0) : found.start()].rpartition("\n")[2]
    opening, after = before + text[found.start() : found.end()], text[end : end + 2]
    has_line = not found["tag"] and compiled(_LINE_OPENING).fullmatch(before)
    is_statement = has_line or (found["quoted"] and re.search(r"[{;] *\w*$", before))
    if _is_user_in_url(text, start) or (found["gap"] and (not is_statement or "#" in before)):
        return None
    is_variable = re.search(r"(?:^|[\s:])[A-Z][A-Z\d_]*=\Z", opening) and after[:1] != ","
    if found["quoted"]:
        is_setter = re.search(r"\b(?:[Ss]et\w*|store|key)$", before)
        if re.search(_NO_NAME, before) or (opening.endswith("(") and not is_setter):
            return None
        # In `"password: " + name + "!"`, the quote ends a string.
        is_literal = opening.count(found["quote"]) % 2 == 0
    elif is_data and has_line and not (is_variable and re.match(r" [^#]", after)):
        rest = compiled(_REST_OF_LINE, re.MULTILINE).match(text, start)
        (start, end), is_literal = rest.span(1) if rest else (start, end), True
    elif found["tag"]:
        element = compiled(r"[^<>\s]{1,500}?(?=</|\]\])").match(text, start)
        if not element or (is_source and re.fullmatch(r"[\w$.!?*:-]+", element[0])):
            return None
        end, is_literal = element.end(), True
    elif after[:1] in ("(", "[", "{"):
        return None
    elif is_source and re.fullmatch(r"[\w$.!?*:-]+", text[start:end]):
        return None  # Without quotes, it is an expression.
    else:
        # Wherever it is shown, a variable's line holds no code, and neither do hyphenated words.
        is_words = re.fullmatch(r"\w+(?:-\w+){2,}", text[start:end]) and after[:1] in "\r\n"
        is_prose = found["link"] == ":" and opening[-1] == " " and after[:1] not in ",}"
        is_literal = bool(is_variable or is_words or (is_data and not is_prose))
    suffix = text[slice(*found.span("suffix"))]
    name = _name(text, found.start(), found.end("word"))
    setting = _Assignment(name, found["word"], text[start:end], start, is_literal, is_data)
    return setting if not suffix or _may_follow(suffix, setting) else None


def _may_follow(suffix: str, setting: _Assignment) -> bool:
    """Whether a name that goes on after its telling word is still that of a secret."""
    if suffix[0].islower() or setting.word == "auth" or _ends_in(suffix, "attributes"):
        return False
    if _ends_in(suffix, "owners") or _looks_chosen(setting.value):
        return True
    is_choice = re.fullmatch(_CHOICE, setting.value)
    return setting.is_data and setting.word == "password" and not is_choice


def _is_secret(setting: _Assignment, *, only_random: bool) -> bool:
    name, word, value, _, is_literal, is_data = setting
    if len(value) < 4 or not _names_a_secret(name, word):
        return False
    # In data, capitals name a variable only if they say so, as `DB_PASSWORD` does.
    is_capitals = re.fullmatch(r"[A-Z]+_[A-Z\d_]+", value) and not re.search(_NAMES_VARIABLE, value)
    if is_reference(value) and not (is_capitals and is_data and setting.is_password):
        return False
    if is_sample(value) and not (is_data and re.fullmatch(r"\w+\d\W?", value)):
        return False
    if is_token(value):
        return True
    said, named = (re.sub(r"[-_.]|api|0\d*$", "", one.lower()) for one in (value, name))
    if not setting.is_password and len(said) > 4 and said in named:
        return False  # It repeats its name, as `MAPS_KEY=maps-api-key` does.
    if is_stock_password(value):
        return is_data and is_literal and setting.is_password
    # A person chose it, so it may be short and plain. In code, a salt is often a public label.
    is_secret = re.search(r"(?i)secret(?:.?key)?$|psk$", name)
    is_chosen = setting.is_password or is_secret or (is_data and word in ("salt", "pepper"))
    is_mixed = re.search(r"[A-Za-z]", value) and re.search(r"[\d!@#$%^&*]", value)
    is_label = re.search(_MENTIONS_SECRET, value) and not is_mixed
    if only_random:
        return False
    if re.search(r"[\u3000-\ud7ff]" if is_data else r"[^\0-~]", value):  # Most often a label.
        is_setting = is_literal and is_chosen and (is_data or name.isupper())
        is_wording = re.search(_CJK_LABEL, value) and not re.search(r"\d{3}$", value)
        return bool(is_setting and not is_wording)
    if " " in value:
        is_phrase = re.fullmatch(_PHRASE, value) or (is_data and value.count(" ") == 1)
        return bool(is_chosen and is_literal and is_phrase and not is_label)
    if not is_literal:
        is_code = re.fullmatch(_EXPRESSION, value) or re.fullmatch(r"(?i)\w*pass\w*\d", value)
        return bool(is_mixed and not is_code and len(value) >= (6 if is_chosen else 20))
    if is_chosen:
        return is_data or (len(value) >= 6 and not is_label)
    if is_data or re.search(f"(?i){_SECRET_KEY_NAME}|{_SECRET_TOKEN_NAME}", name):
        return len(value) >= (8 if is_mixed else 12) and (
            not is_label or (is_data and name.isupper())
        )
    return bool(is_mixed and len(value) >= 20)


def _paired_credentials(
    text: str, lowered: str, *, only_random: bool, is_data: bool
) -> Iterator[Credential]:
    """As in `define("DB_PASSWORD", …)`, `--token …`, and the `name` and `value` of XML or YAML."""
    for found in compiled(_PAIRED, re.VERBOSE).finditer(lowered):
        start, end = found.span("value")
        name, value = _name(text, found.start(), found.end("word")), text[start:end]
        is_default = found["comma"] and name.isupper() and not value.isupper()
        is_option = name.startswith("--") and re.search(r"\d", value)
        is_literal = bool(found["field"] or is_default or is_option)
        setting = _Assignment(name, found["word"], value, start, is_literal, is_data)
        is_secret = _is_secret(setting, only_random=only_random or not is_literal)
        if is_secret and not _is_user_in_url(text, start):
            yield setting.credential


def _is_user_in_url(text: str, value_start: int) -> bool:
    """Such as `x-access-token`, or a part of an ARN. A URL's own rule finds its password."""
    before = text[max(value_start - 100, 0) : value_start]
    return bool(re.search(r"(?:://|\barn:)[^\s/]*\Z", before))


def _name(text: str, start: int, end: int) -> str:
    """The whole of the name whose last word lies there."""
    return re.split(r"[^\w.-]", text[max(start - 40, 0) : end])[-1]


def _names_a_secret(name: str, word: str) -> bool:
    if word.startswith("key"):
        is_constant = re.fullmatch(r"[A-Z\d_]+_KEY", name) and not re.search(_OPEN_KEY_NAME, name)
        return bool(is_constant or compiled(_SECRET_KEY_NAME, re.IGNORECASE).search(name))
    if compiled(_OTHER_NAME).search(name):
        return False
    return word not in _SHORT_WORDS or bool(re.search(_WHOLE_WORD.format(word, word.title()), name))
