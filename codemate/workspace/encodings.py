"""Works out which legacy encoding some bytes are in, and says when that cannot be told.

chardet scores each candidate. On a line or two its scores mislead, so a reading that no language
would give is dropped first, and the best must lead the next by a margin.
"""

import codecs
import locale
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

# How likely each is before a byte is seen, by chardet's name for it.
_WEIGHTS = {
    **dict.fromkeys(("cp1252", "gb18030", "cp932"), 1.75),
    **dict.fromkeys(("cp1250", "cp1251", "cp1254", "big5hkscs", "cp949", "euc_jis_2004"), 1.0),
    **dict.fromkeys(("cp1253", "cp1255", "cp1256", "cp874", "iso8859-2"), 0.7),
    **dict.fromkeys(("cp1257", "koi8-r", "cp866"), 0.5),
}
_SYSTEM_WEIGHT = 4.0
# chardet knows these only by a superset, which has characters that the file's readers may lack.
_SUBSETS = {"gb18030": "gbk", "big5hkscs": "cp950", "euc_jis_2004": "euc_jp"}
# What editors and browsers mean by these names.
_MEANT = {"iso8859-1": "cp1252", "gb2312": "gbk", "shift_jis": "cp932", "euc_kr": "cp949"}
# The Latin code pages score alike, and differ in whether their letters spell one language.
_ALPHABETS = (
    "àâæçéèêëîïôœùûüÿ äöüßé áéíñóúüºª áàâãçéêíóôõúüºª àèéìíòóùú àçèéíïòóúü åäöé æøåéóòô áäéèëïóöü "
    "áðéíóúýþæö äöõüšž ąćęłńóśźż áčďéěíňóřšťúůýž áäčďéíĺľňóôŕšťúýž áéíóöőúüű čćđšž ăâîşţ "
    "âçğıîöşûü ąčęėįšųūž āčēģīķļņšūž"
)
_MIXED_ALPHABETS_WEIGHT = 0.3
_PUNCTUATION_WEIGHT = 3.0  # English with a © or curly quotes is the commonest legacy text.
_LEAST_SCORE = 0.001
_SAMPLE_BYTES = 8_000
_STREAM_EVIDENCE_BYTES = 1_000  # After this much, a stream's encoding is settled.
# The bytes of punctuation, kana and the first level of hanzi, kanji and hangul.
_EVERYDAY = {
    "cp932": rb"[\x81-\x98].",
    "gb18030": rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]",
    "big5hkscs": rb"[\xa1-\xc6].",
    "cp949": rb"[\xa1-\xa4\xb0-\xc8][\xa1-\xfe]",
    "euc_jis_2004": rb"[\xa1-\xa5\xb0-\xcf].",
}
# One common hanzi in five is also valid UTF-8, as a letter of two bytes: 目录 reads as Ŀ¼. Unlike
# real accents, those seldom follow an ASCII letter, and are seldom many.
_AMBIGUOUS = re.compile(r"(?:[\0-\x7f]*+(?<![A-Za-z])[\x80-\u07ff]){1,6}[\0-\x7f]*")
_DECLARATION = re.compile(
    rb"(?:^[ \t]*(?:#|//|/\*|--|;|%)[^\n]{0,80}?coding[:=]|<\?xml[^>]{0,80}?encoding="
    rb"""|<meta[^>]{0,80}?charset=|^@charset)[ \t]*["']?([\w.-]+)""",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Guess:
    """The likeliest encoding of some bytes. It decodes all of them."""

    encoding: str
    sure: bool


def guess_encoding(content: bytes) -> Guess | None:
    """For bytes that are not UTF-8. None when no common encoding makes sense of them."""
    if declared := _declared(content):
        return Guess(declared, sure=True)

    import chardet

    sample, system = _sample(content), _system_encoding()
    found = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_WEIGHTS, compat_names=False
    )
    scores = {str(one["encoding"]): one["confidence"] for one in found}
    readings: dict[str, list[tuple[float, float, str]]] = {}
    for encoding, weight in _WEIGHTS.items():
        text = _decoded(sample, encoding, final=False)
        if text and _is_plausible(text, encoding) and _decoded(content, encoding):
            weight = _SYSTEM_WEIGHT if system in (encoding, _SUBSETS.get(encoding)) else weight
            score = weight * _spelling(text) * max(scores.get(encoding, 0.0), _LEAST_SCORE)
            readings.setdefault(text, []).append((weight, score, encoding))
    # Encodings that read the sample alike are one reading, under the commonest of their names.
    ranked = sorted(
        ((max(score for _, score, _ in alike), max(alike)[2]) for alike in readings.values()),
        reverse=True,
    )
    if not ranked:
        return None
    score, best = ranked[0]
    # Western text mixes languages, as a list of names does, and so leads by less.
    lead = 1.5 if best == "cp1252" else 3
    margin = 1 + lead / len(re.findall(rb"[\x80-\xff]", sample)) ** 0.5
    if best in _SUBSETS and _decoded(content, _SUBSETS[best]):
        best = _SUBSETS[best]
    return Guess(best, score >= margin * (ranked[1][0] if ranked[1:] else _LEAST_SCORE))


class StreamDecoder:
    """Decodes what a program prints, as it arrives: UTF-8, and lines in a legacy encoding among it.

    Nothing is written back from it, so it takes the likeliest encoding even when that is unsure.
    """

    def __init__(self) -> None:
        self._held = b""
        self._evidence = b""
        self._guess: Guess | None = None

    def decode(self, chunk: bytes, final: bool = False) -> str:
        """A line that may not be UTF-8 is held back until it ends, or until the `final` call."""
        data = self._held + chunk
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        begun, is_long = _decoded(data[end:], "utf-8", final=False), len(data) - end > _SAMPLE_BYTES
        if final or (is_long and not begun):
            end = len(data)
        elif is_long or not _AMBIGUOUS.fullmatch(begun):
            end += len(begun.encode())
        ready, self._held = data[:end], data[end:]
        text = _decoded(ready, "utf-8")
        if text and not self._guess:
            return text
        lines = ready.splitlines(keepends=True)
        legacy = [line for line in lines if _is_legacy(line)]
        if legacy and len(self._evidence) < _STREAM_EVIDENCE_BYTES:
            self._evidence += _sample(b"".join(legacy)) + b"\n"
            self._guess = guess_encoding(self._evidence) or self._guess
        return "".join(map(self._line, lines))

    def _line(self, line: bytes) -> str:
        text = line.decode("utf-8", "replace")
        if self._guess and not line.isascii():
            other = line.decode(self._guess.encoding, "replace")
            is_pairs = len(other) == len(text) and "\ufffd" not in other
            if _is_legacy(line) or (is_pairs and _AMBIGUOUS.fullmatch(text)):
                return other
        return text


def is_mostly_utf8(content: bytes) -> bool:
    """Whether bytes that are not valid UTF-8 are that all the same, with some damage."""
    text = content.decode("utf-8", "replace")
    damaged = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - damaged > 2 * damaged


def _is_legacy(line: bytes) -> bool:
    return b"\0" not in line and not _decoded(line, "utf-8") and not is_mostly_utf8(line)


def _declared(content: bytes) -> str | None:
    """What a coding comment, an XML declaration or a meta tag says, if the bytes bear it out."""
    found = _DECLARATION.search(content[:1_000])
    if found and not re.search(rb"escape|puny|idna", found[1], re.IGNORECASE):  # Python's own.
        with suppress(LookupError, ValueError):
            name = codecs.lookup(found[1].decode()).name
            for encoding in (_MEANT.get(name, name), name):
                if found[0].decode(encoding).isascii() and _decoded(content, encoding):
                    return encoding
    return None


def _system_encoding() -> str:
    """Not cp1252, which every English Windows has, whatever its user writes."""
    with suppress(LookupError):
        name = codecs.lookup(locale.getencoding()).name
        return "" if name in ("cp1252", "iso8859-1") else _MEANT.get(name, name)
    return ""


def _sample(content: bytes) -> bytes:
    """The lines that are not ASCII, without the code among them, which would drown them out."""
    lines, size = [], 0
    for line in content.splitlines():
        if not line.isascii():
            # A space is never part of a wider character, so a long line can be split at those.
            words = [word for word in line.split(b" ") if len(line) < 500 or not word.isascii()]
            lines.append(b" ".join(words[:_SAMPLE_BYTES]))
            size += len(lines[-1])
            if size > _SAMPLE_BYTES:
                break
    return b"\n".join(lines)[:_SAMPLE_BYTES]


def _decoded(content: bytes, encoding: str, *, final: bool = True) -> str:
    """Empty when the bytes are not valid. Unless they are `final`, the last may be cut off."""
    try:
        return codecs.getincrementaldecoder(encoding)().decode(content, final)
    except UnicodeDecodeError:
        return ""


def _spelling(text: str) -> float:
    """A weight that falls with the share of accented letters that no one alphabet holds."""
    if not re.search(r"[^\W\x00-\x7f]", text):
        return _PUNCTUATION_WEIGHT
    letters = re.findall("[ªºÀ-ÖØ-öø-ſ]", text.lower())
    strays = min(sum(one not in alphabet for one in letters) for alphabet in _ALPHABETS.split())
    return max(1 - 5 * strays / max(len(letters), 1), _MIXED_ALPHABETS_WEIGHT)


def _is_plausible(text: str, encoding: str) -> bool:
    text = re.sub(r"\\[a-z]|%[sd]", " ", text)
    foreign = re.findall(r"[^\x00-\x7f]", text)
    if any(unicodedata.category(character) in ("Cc", "Co", "Cn") for character in set(foreign)):
        return False
    if everyday := _EVERYDAY.get(encoding):
        matches = re.compile(everyday, re.DOTALL).fullmatch
        common = sum(bool(matches(one.encode(encoding, "replace"))) for one in foreign)
        # An accented letter and the letter after it often read as one hanzi inside a word.
        inside_words = len(re.findall(r"[A-Za-z][^\x00-\x7f][a-z]", text))
        return common - inside_words >= 0.75 * len(foreign)
    words = [word for word in re.findall(r"[^\s!-@\[-`{-~]+", text) if not word.isascii()]
    return sum(map(_is_garbled, words)) <= 0.1 * len(words)


def _is_garbled(word: str) -> bool:
    """Whether a word mixes scripts, cases or symbols as a wrong single-byte reading does."""
    word = word.strip("«»„“”‘’‚…–—¿¡°±×©®™€£§µ•·،؛؟")
    if len(word) == 1:
        return "Ā" <= word <= "ſ" or "─" <= word <= "■"
    if any(unicodedata.category(one)[0] in "SN" for one in word):
        return True
    letters = (one for one in word if unicodedata.category(one)[0] in "LM")
    scripts = {unicodedata.name(one, "").partition(" ")[0] for one in letters}
    if len(scripts) > 1 or (scripts == {"LATIN"} and re.search(r"[^\x00-\x7f]{5}", word)):
        return True
    pairs = pairwise(word)
    return any(one.islower() and two.isupper() and not (one + two).isascii() for one, two in pairs)
