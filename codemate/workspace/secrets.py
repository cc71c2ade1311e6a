"""Recognises credentials, and the files that usually hold them."""

import os
import re
from functools import cache
from pathlib import PurePath

_SECRET_FILES = re.compile(
    r"""(?:^|/)(?:
        \.env(?:\.[^/]*)? | [^/]+\.env | \.envrc | [._]netrc | \.npmrc | \.pypirc | \.pgpass
      | \.htpasswd | \.git-credentials | id_(?:rsa|dsa|ecdsa|ed25519)
      | [^/]*\.(?:pem|key|p12|pfx|jks|keystore|kdbx|tfvars|tfstate)
      | \.?(?:secrets?|credentials?)\.(?:json|ya?ml|toml|ini|txt) | service[-_]account[^/]*\.json
      | \.aws/credentials | \.docker/config\.json | \.kube/config | \.ssh/.*
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATE_ENDINGS = (".example", ".sample", ".template", ".dist", ".pub")
_SECRET_VARIABLE = re.compile(r"API_?KEY|ACCESS_KEY|SECRET|TOKEN$|PASSWORD", re.IGNORECASE)

_SHAPES = {
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s]*",
    "an API key": r"(?<![a-zA-Z0-9])(?:sk|rk)[-_](?=[\w-]*\d)[\w-]{20,}|AIza[\w-]{30,}",
    "an access token": (
        r"(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_|pypi-)(?=[\w-]*[A-Z\d])[\w-]{20,}"
        r"|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}|(?<=Bearer )(?=[\w.=-]*\d)[\w.=-]{20,}"
    ),
    "a service's key": (
        r"(?<![a-zA-Z0-9])(?:gsk_|xai-|pplx-|whsec_|shpat_|dop_v1_|dckr_pat_|ya29\.|SG\.|LTAI)"
        r"(?=[\w.-]*\d)[\w.-]{18,}|(?<=hooks\.slack\.com/services/)[\w/]{20,}"
    ),
    "an AWS key": r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    "a password in a URL": r"(?<=://)[^\s/:@]+:(?![$<{*])[^\s/:@]{3,}(?=@)",
}

# A sentence that gives a credential's value, such as "the db password is hunter2".
_STATED = r"""
    (?P<kind> pass(?:word|wd|phrase|code) | pwd | secret(?:[ _-]?(?:access[ _-]?)?key)? | token
            | (?:api|access|private|license)[ _-]?key
            | 密码|口令|密钥|令牌|パスワード|トークン|キー )
    (?:\s+(?:for|of|to|on|in)(?:\s+[\w.-]+){1,4}?)?
    ["'`]? \s* (?: is\b\s*:? | [:=：] | 是|为|は | \s ) \s* ["'`「“]?
    (?P<value> [!#-&(-+\--_a-~]{6,} )
"""
_NOT_A_VALUE = r"""
    [$<{%(/~].* | (?:\./|\w+://).* | [A-Z][A-Z\d]*(?:_[A-Z\d]+)+ | \*+
  | [\w.]+[(\[].* | [\w-]+\.[a-z]{2,4}
  | (?i:(?:sha|aes|rsa|[hre]s|argon|pbkdf|base|oauth|utf)-?\d+\w{0,3}(?:-\w+)*)
  | (?i:1password|\d{1,3}[-+]?[a-z-]+)
"""


def is_secrets_file(path: str | PurePath) -> bool:
    name = path if isinstance(path, str) else path.as_posix()
    return bool(_SECRET_FILES.search(name)) and not name.lower().endswith(_TEMPLATE_ENDINGS)


def find_secret(text: str) -> str | None:
    """The kind of the first credential in `text`, such as "an API key"."""
    return next((kind for kind, shape in _shapes().items() if shape.search(text)), None)


def find_stated_secret(text: str) -> str | None:
    """Like `find_secret`, for prose that names a credential and gives its value.

    Code is full of look-alikes, so this is for sentences only.
    """
    for found in re.finditer(_STATED, text, re.VERBOSE | re.IGNORECASE | re.ASCII):
        value = found["value"].rstrip(".;:)!?")
        if re.fullmatch(_NOT_A_VALUE, value, re.VERBOSE):
            continue
        is_password = found["kind"].lower().startswith(("p", "密码", "口令", "パス"))
        has_digit = any(map(str.isdigit, value))
        assigned = text[: found.start("value")].endswith(("=", '"', "'", "「", "“"))
        if is_password and (has_digit or assigned or set(value) & set("!@#$%^&*")):
            return "a password"
        if has_digit and len(value) >= 10:
            return "a key or a token"
    return None


def redact(text: str) -> str:
    """`text` without credentials, whether known by their shape or held in the environment."""
    for name, value in os.environ.items():
        if len(value) >= 8 and _SECRET_VARIABLE.search(name):
            text = text.replace(value, "[redacted]")
    for shape in _shapes().values():
        text = shape.sub("[redacted]", text)
    return text


@cache
def _shapes() -> dict[str, re.Pattern[str]]:
    return {kind: re.compile(shape, re.ASCII) for kind, shape in _SHAPES.items()}
