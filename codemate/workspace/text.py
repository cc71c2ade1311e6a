"""Turns the bytes of a file into text, however it was saved."""

import codecs
import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codemate.errors import CodemateError
from codemate.translation import derived, listed, phrase
from codemate.workspace.encodings import followed_encoding, guess_encoding, is_mostly_utf8

MAX_FILE_BYTES = 10_000_000
# A sentence ends at a line break or a stop, but not at the dot of "a.py" or "e.g.".
SENTENCE = re.compile(
    r"(?:[^.!?。！？\n]|[.!?](?![\s.!?]|$)|(?<=\be\.g)\.|(?<=\bi\.e)\.|(?<=\bincl)\.|(?<=\bvs)\.)+"
    r"[.!?。！？]*",
    re.IGNORECASE | re.ASCII,
)

# UTF-32 goes first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SHORTEST_UTF16 = 8  # Bytes. Without a mark, fewer could as well be a number.
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_JIS = "iso2022_jp_ext"
_JIS_KANJI = re.compile(rb"\x1b\$[@B](?:[!-~]{2})+\x1b\([BJ]")
CJK = "\u3001-\u30ff\u3400-\u9fff\uff00-\uffef"
_CJK_SPACES = rf"(?<=[{CJK}]) +|(?<=\S) +(?=[{CJK}])"  # Slow to compile, so not at import.
_SURROGATES = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Decoded:
    """Text with its line ends as saved, and what it takes to encode it again."""

    text: str  # With U+FFFD for each byte that could not be read.
    encoding: str
    mark: bytes = b""
    guessed: bool = False  # Neither a mark nor a declaration names the encoding.
    exact: bool = True  # Nothing was guessed or lost, so `text` may be saved in the file's place.


def decode(content: bytes) -> Decoded | None:
    """The text in `content`, or None when it is binary."""
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            text = content[len(mark) :].decode(encoding, "replace")
            exact = "\ufffd" not in text or mark + text.encode(encoding) == content
            return Decoded(text, encoding, mark, exact=exact)
    if b"\0" in content[:8000]:
        return _decode_unmarked_utf16(content)
    if declared := followed_encoding(content):
        exact = declared == "utf-8" or (content.isascii() and b"\x1b" not in content)
        return Decoded(content.decode(declared), declared, exact=exact)
    if b"\x1b" in content and _JIS_KANJI.search(content):  # It is valid UTF-8 too.
        with suppress(UnicodeDecodeError):
            return Decoded(content.decode(_JIS), _JIS, guessed=True, exact=False)
    with suppress(UnicodeDecodeError):
        return Decoded(content.decode("utf-8"), "utf-8")
    encoding = "utf-8" if is_mostly_utf8(content) else guess_encoding(content)
    text = content.decode(encoding, "replace")
    return Decoded(text, encoding, guessed=encoding != "utf-8", exact=False)


def read_text(path: Path, *, exact: bool = False, lossy: bool = False) -> str:
    """The text of a file, with `\\n` line ends. The options are those of `decode_text`."""
    try:
        if path.exists() and not path.is_file():
            raise CodemateError(f"{path} is not a regular file.", "Name a text file.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CodemateError(
                f"{path} is over the limit of {MAX_FILE_BYTES // 1_000_000} MB.",
                "Copy the part that matters into a smaller file.",
            )
        content = path.read_bytes()
    except OSError as error:
        raise CodemateError(
            phrase("Could not read {path}: {strerror}.", path=path, strerror=error.strerror),
            phrase("Check the path and its permissions."),
        ) from error
    return decode_text(content, str(path), exact=exact, lossy=lossy)


def decode_text(content: bytes, name: str, *, exact: bool = False, lossy: bool = False) -> str:
    """The text in `content`, with `\\n` line ends. What cannot be read is refused by `name`.

    Text that will be written back must be `exact`, which refuses a detected encoding too. Where the
    ASCII is what matters, `lossy` gives U+FFFD for bytes that the guessed encoding lacks.
    """
    decoded = decode(content)
    if decoded is None:
        raise CodemateError(
            phrase("{name} is a binary file.", name=name),
            phrase("Name a text file, or save it as UTF-8."),
        )
    if decoded.guessed and "\ufffd" in decoded.text and not lossy:
        raise CodemateError(
            f"{name} is not UTF-8, and its encoding cannot be told.", "Save it as UTF-8."
        )
    if exact and not decoded.exact:
        found = "is damaged" if decoded.encoding.startswith("utf") else "seems to be"
        raise CodemateError(
            f"{name} {found} {decoded.encoding} text, and saving it again could garble it.",
            "Save it as UTF-8; the file is left as it is.",
        )
    return unify_line_ends(decoded.text)


def unify_line_ends(text: str) -> str:
    """A lone carriage return ends a line only in a file with no line feed, as editors see it."""
    if "\r" not in text:  # Much quicker than looking for the pair.
        return text
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """Lines as editors and git count them; `str.splitlines` also breaks at form feeds."""
    return text.removesuffix("\n").split("\n") if text else []


def without_cjk_spaces(text: str) -> str:
    """Some models add or drop spaces next to Chinese and Japanese, whatever they were shown."""
    return re.sub(_CJK_SPACES, "", text)


def shorten(text: str, width: int) -> str:
    """`text` in at most `width` characters, of which the last is "…" if it was cut."""
    return text if len(text) <= width else f"{text[: width - 1]}…"


def join_some(names: Sequence[str], most: int = 8) -> str:
    """The first few of `names`, for a sentence: "a, b and 3 more"."""
    named = listed(derived(encodable, name) for name in names[:most])
    more = len(names) - most
    return phrase("{names} and {count:,} more", names=named, count=more) if more > 0 else named


def printable(text: str) -> str:
    """`text` without anything that a terminal would obey or could not encode."""
    return encodable(_TERMINAL_CODES.sub("", text))


def encodable(text: str) -> str:
    """`text` without the lone surrogates that stand for undecodable bytes in names and input."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def _decode_unmarked_utf16(content: bytes) -> Decoded | None:
    if len(content) < _SHORTEST_UTF16:
        return None
    even, odd = content[0:8000:2], content[1:8000:2]
    for high_bytes, low_bytes, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high_bytes.count(0) > len(high_bytes) / 4 and low_bytes.count(0) <= len(low_bytes) / 20:
            try:
                text = content.decode(encoding)
            except UnicodeDecodeError:
                return None
            return None if re.search(r"[\x00-\x08\x0e-\x1a]", text) else Decoded(text, encoding)
    return None


def digest(content: str | bytes) -> str:
    """A short hash, for telling whether something has changed."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """The `digest` of a file's bytes; empty when there is no such file, or it is too large."""
    try:
        is_readable = path.is_file() and path.stat().st_size <= MAX_FILE_BYTES
        return digest(path.read_bytes()) if is_readable else ""
    except OSError:
        return ""
