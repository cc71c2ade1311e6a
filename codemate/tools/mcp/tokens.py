"""Stores OAuth tokens in the system keyring, or else in a file that only the user can read.

The file also lists what is in the keyring, which is slow to load and may ask for a password.
"""

import logging
import os
from pathlib import Path
from typing import Any

from codemate.errors import CodemateError
from codemate.workspace.atomic import write_atomic, write_failure
from codemate.workspace.folders import user_folders
from codemate.workspace.tomlfile import check_version, read_toml

VERSION = 1

_SERVICE = "codemate"
_PART_LENGTH = 1_000  # Windows keeps at most 1,280 characters in one credential.

log = logging.getLogger(__name__)


class TokenFile:
    """Each server's tokens, as the text that the SDK makes of them. Its methods block."""

    def __init__(self) -> None:
        self.path: Path = user_folders().config / "mcp-tokens.toml"
        self._read: dict[str, str] = {}  # By revision: what the keyring gave.

    def get(self, url: str) -> str | None:
        # Not under the lock, as the keyring may wait for its password.
        entry = self._entries().get(url)
        value = self._value(entry)
        return value if self._entries().get(url) == entry else self.get(url)

    def place(self, url: str) -> str:
        """Where the tokens for `url` are; empty when there are none."""
        entry = self._entries().get(url)
        if entry is None:
            return ""
        return str(self.path) if "tokens" in entry else "the system keyring"

    def replace(self, url: str, expected: str | None, value: str | None) -> bool:
        """Store `value`, or delete with None, unless another codemate has replaced `expected`."""
        with self._lock():
            entries = self._entries()
            old = entries.pop(url, None)
            if self._value(old) != expected:
                return False
            if value is not None:
                entries[url] = self._write_keyring(value) or {"tokens": value}
            self._write(entries)
            _delete_from_keyring(old or {})
            return True

    def _lock(self) -> Any:
        from filelock import FileLock

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise write_failure(self.path, error) from error
        return FileLock(self.path.with_suffix(".lock"), timeout=10)

    def _entries(self) -> dict[str, dict[str, Any]]:
        stored = read_toml(self.path)
        check_version(self.path, stored.get("version", VERSION), VERSION)
        entries = stored.get("servers", {})
        if not isinstance(entries, dict) or not all(map(_is_entry, entries.values())):
            raise CodemateError(f"{self.path} is damaged.", "Delete it, and sign in again.")
        return entries

    def _write(self, entries: dict[str, dict[str, Any]]) -> None:
        import tomli_w

        content = tomli_w.dumps({"version": VERSION, "servers": entries})
        write_atomic(self.path, content.encode(), private=True)

    def _value(self, entry: dict[str, Any] | None) -> str | None:
        """None too when the keyring has lost a part, so that the user can sign in again."""
        if entry is None or "tokens" in entry:
            return None if entry is None else str(entry["tokens"])
        if entry["revision"] not in self._read and (value := _read_keyring(entry)):
            self._read[entry["revision"]] = value
        return self._read.get(entry["revision"])

    def _write_keyring(self, value: str) -> dict[str, Any] | None:
        """Each revision has names of its own, so a crash in the middle leaves the old one whole."""
        import keyring

        parts = [value[at : at + _PART_LENGTH] for at in range(0, len(value), _PART_LENGTH)]
        entry: dict[str, Any] = {"revision": os.urandom(8).hex(), "parts": len(parts)}
        try:
            for name, part in zip(_names(entry), parts, strict=True):
                keyring.set_password(_SERVICE, name, part)
            if self._value(entry) == value:  # The null backend drops it silently.
                return entry
        except Exception as error:  # Each backend raises its own platform's errors.
            log.info("No usable keyring: %s", error)
        _delete_from_keyring(entry)
        return None


def _is_entry(entry: object) -> bool:
    match entry:
        case {"tokens": str()}:
            return True
        case {"revision": str(), "parts": int(parts)}:
            return 0 < parts < 100
    return False


def _names(entry: dict[str, Any]) -> list[str]:
    return [f"mcp/{entry['revision']}/{part}" for part in range(entry.get("parts", 0))]


def _read_keyring(entry: dict[str, Any]) -> str | None:
    import keyring

    try:
        parts = [keyring.get_password(_SERVICE, name) or "" for name in _names(entry)]
    except Exception as error:  # Each backend raises its own platform's errors.
        raise CodemateError(
            "The keyring did not give its tokens.", "Unlock the keyring, then /mcp restart."
        ) from error
    return "".join(parts) if all(parts) else None


def _delete_from_keyring(entry: dict[str, Any]) -> None:
    for name in _names(entry):
        import keyring

        try:
            keyring.delete_password(_SERVICE, name)
        except Exception as error:  # Each backend raises its own platform's errors.
            log.info("%s was not deleted from the keyring: %s", name, error)
