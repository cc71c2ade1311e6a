import ast
import json
import tomllib
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pytest
import yaml

from codemate.errors import CodemateError
from codemate.tools.files.edit.formats import edited, overwritten
from codemate.tools.files.edit.redactions import rewritten
from codemate.tools.files.edit.text_file import TextFile
from codemate.tools.result import Edit
from codemate.workspace.placeholders import PLACEHOLDER
from codemate.workspace.secrets import mask
from tests.support.secrets import PRIVATE_KEY, RANDOM, TOKEN

DEV = f"dev:\n  host: a\n  password: {RANDOM}\n"
PROD = f"prod:\n  host: a\n  password: {TOKEN}\n"
CODE = f'connect(token="{TOKEN}", port=1)\nKEY = """{PRIVATE_KEY}"""\nGONE = "[redacted]"\n'


def saved(text, change, *arguments, encoding="utf-8"):
    edit = Edit("a", lambda name, present: change(TextFile(name, present), *arguments))
    return rewritten(edit, "a", text.encode(encoding)).content.decode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (CODE, CODE.replace("port=1", "port=2")),
        (CODE, "if ready:\n" + "".join(f"    {line}" for line in CODE.splitlines(True))),
        (CODE, CODE.replace(f'"{TOKEN}"', "os.environ['TOKEN']")),
        (DEV + PROD, PROD + DEV),
        (DEV + PROD, PROD),
        (DEV + PROD, (DEV + PROD).replace("host: a", "host: b", 1)),
    ],
)
def test_text_that_was_shown_redacted_is_saved_with_its_real_values(before, after, encoding):
    assert saved(before, edited, mask(before), mask(after), encoding=encoding) == after
    assert saved(before, overwritten, mask(after), encoding=encoding) == after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("port=1", 'port=1, name="[redacted:0123abcd]"'),
        ('token="[red', 'token="'),
        ('token="[redacted]"', "token=None"),
        ('connect(token="ghp", port=1)', ""),
    ],
)
def test_a_placeholder_that_cannot_be_put_back_is_refused(old, new):
    with pytest.raises(CodemateError) as refusal:
        saved(CODE, edited, old, new)
    assert TOKEN not in str(refusal.value)


def moved(source, written, target, line):
    """`line` as it is saved in `target`, with the placeholder of the secret in `written`."""
    [placeholder] = PLACEHOLDER.findall(mask(written, source))
    edit = Edit(target, lambda *_: line.replace("…", placeholder).encode())
    return rewritten(edit, target, b"").content.decode()


@pytest.mark.parametrize(
    ("source", "written"),
    [
        ("a.json", r"""{"password": "W'r\"e\\n&5#$x"}"""),
        ("a.py", r"""PASSWORD = 'W\'r"e\\n&5#$x' """),
        ("a.yml", r"""password: W'r"e\n&5#$x"""),
        ("a.ini", r"""password = W'r"e\n&5#$x"""),
        ("a.yml", r"""password: 'W''r"e\n&5#$x' """),
        ("a.xml", r"""<password>W'r"e\n&amp;5#$x</password>"""),
        ("a.yml", "url: postgres://app:W%27r%22e%5Cn%265%23%24x@db"),
    ],
)
@pytest.mark.parametrize(
    ("target", "line", "read"),
    [
        ("b.json", '"…"', json.loads),
        ("b.py", "'…'", ast.literal_eval),
        ("b.yml", "'…'", yaml.safe_load),
        ("b.toml", 'a = "…"', lambda text: tomllib.loads(text)["a"]),
        ("b.xml", '<a b="…"/>', lambda text: ElementTree.fromstring(text).get("b")),
        ("b.ini", "redis://a:…@db", lambda text: unquote(urlsplit(text).password)),
    ],
)
def test_a_moved_secret_is_escaped_for_its_new_place(source, written, target, line, read):
    assert read(moved(source, written, target, line)) == "W'r\"e\\n&5#$x"


@pytest.mark.parametrize(
    ("target", "line"),
    [(".env", "A=…"), (".env", 'A="…"'), ("a.sh", "A=…"), ("a.yml", "a: …"), ("a.py", 'f"…"')],
)
def test_or_is_refused_where_it_would_be_misread(target, line):
    written = 'password = "*W{r}$en #5"'
    with pytest.raises(CodemateError, match="single quotes"):
        moved("a.toml", written, target, line)
    assert moved("a.toml", written, target, "'…'") == "'*W{r}$en #5'"


def test_a_value_that_the_model_knows_can_be_replaced():
    assert saved(PROD, edited, TOKEN, "x") == PROD.replace(TOKEN, "x")


def test_replace_all_does_not_reach_into_a_secret():
    assert saved(f"# Lm\n{DEV}", edited, "Lm", "lumen", True) == f"# lumen\n{DEV}"


def test_a_placeholder_that_the_file_itself_holds_stays_one():
    text = f"{mask(DEV)}# old\n"
    assert saved(text, edited, "old", "new") == text.replace("old", "new")


def test_bytes_that_could_not_be_read_are_kept():
    content = b"x = '\x81\x01\x02\x03'\n"
    assert edited(TextFile("a", content), "x", "y") == content.replace(b"x", b"y")
    with pytest.raises(CodemateError, match="could not be read"):
        edited(TextFile("a", content), "x = '\ufffd", "\ufffd\ufffd\n\nx = '")


def test_a_file_full_of_secrets_can_be_rewritten():
    text = "".join(f'token = "{RANDOM}{number}"  # old\n' for number in range(300))
    assert saved(text, overwritten, mask(text).replace("old", "new")) == text.replace("old", "new")
