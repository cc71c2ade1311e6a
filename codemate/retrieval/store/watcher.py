"""Learns from Linux's inotify which files have changed, so that a large tree need not be scanned.

The kernel queues an event before the write that caused it returns, and the queue is read at each
search, so no edit is missed or late. Watching libraries hand events on from a thread, a moment
later, which is why none is used.
"""

import logging
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from codemate.workspace.git import GitError, run_git, split_paths
from codemate.workspace.metadata import Stamp, file_stamp
from codemate.workspace.project import Project

if sys.platform == "linux":
    from inotify_simple import INotify, flags, masks

    _CHANGES = (
        flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | masks.MOVE | flags.CREATE | flags.DELETE
    )
    # A folder changed or went, or the queue overflowed.
    _NEEDS_SCAN = flags.ISDIR | flags.UNMOUNT | flags.IGNORED | flags.Q_OVERFLOW

log = logging.getLogger(__name__)

# On network and shared folders, an edit made from the other side raises no event.
_LOCAL_SYSTEMS = frozenset(
    {"bcachefs", "btrfs", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}
)
_WATCH_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
_RULE_FILES = frozenset({".gitignore", ".git"})
_MOST_NEW_FILES = 200


class Watcher:
    """Watches the folders of a git checkout. Where it cannot, it always asks for a scan."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._queue: INotify | None = None
        self._folders: dict[int, str] = {}  # By watch. Each ends in a slash, but the root.
        self._checkouts = [""]  # The root, and its submodules.
        self._rules: list[Stamp | None] = []
        self._excludes: list[Path] = []  # The file that `core.excludesFile` names.
        self._is_complete = False
        self._is_possible = sys.platform == "linux" and project.git_folder is not None

    @property
    def is_watching(self) -> bool:
        return self._queue is not None

    def changes(self, known: Collection[str]) -> set[str] | None:
        """The project's files that were touched since the last call, or None if any may be.

        `known` are its files as they were then.
        """
        if self._queue is None:
            return None
        events, rules = self._queue.read(timeout=0), self._rule_stamps()
        is_unsure = not self._is_complete or rules != self._rules
        self._is_complete, self._rules = True, rules
        if is_unsure or any(
            event.mask & _NEEDS_SCAN or event.name in _RULE_FILES for event in events
        ):
            return None
        touched = {self._folders.get(event.wd, "") + event.name for event in events}
        new = {path for path in touched if path not in known}
        listed = self._not_ignored(
            [one for one in new if os.path.lexists(self._project.root / one)]
        )
        return None if listed is None else (touched - new) | listed

    def cover(self, paths: Collection[str]) -> None:
        """Watch wherever `paths`, from a scan just made, or any new file could be."""
        if not self._is_possible:
            return
        try:
            setting = ("config", "-z", "--type=path", "--default=", "core.excludesFile")
            named = split_paths(run_git(self._project.root, *setting))
            self._excludes = [self._project.root / name for name in named if name]
            self._watch(self._folders_of(paths))
        except (OSError, GitError) as error:
            log.info("Scanning the files at each search: %s", error)
            self.close()

    def distrust(self) -> None:
        """The last changes were not taken up, so the next check must be a scan."""
        self._is_complete = False

    def close(self) -> None:
        queue, self._queue, self._is_possible = self._queue, None, False
        if queue is not None:
            queue.close()

    def _folders_of(self, paths: Collection[str]) -> set[str]:
        root, folders = self._project.root, {""}
        for folder in {path[: path.rfind("/") + 1] for path in paths}:
            while folder not in folders:
                folders.add(folder)
                folder = folder[: folder.rfind("/", 0, -1) + 1]
        self._checkouts = [one for one in folders if os.path.lexists(f"{root}/{one}.git")]
        for checkout in self._checkouts:
            untracked = ("ls-files", "-z", "--others", "--directory", "--exclude-standard")
            for name in split_paths(run_git(root / checkout, *untracked)):
                for parent, inner, _ in os.walk(root / checkout / name):
                    inner[:] = [one for one in inner if one not in (".git", "node_modules")]
                    folders.add(f"{Path(parent).relative_to(root).as_posix()}/")
        return folders

    def _watch(self, folders: set[str]) -> None:
        root = self._project.root
        if len(folders) > int(_WATCH_LIMIT.read_text("ascii")) // 2:
            raise OSError("watching them would leave editors too few of the system's watches")
        if not _is_local(root):
            raise OSError("they are not all on a local disk")
        if self._queue is None:
            self._queue = INotify(nonblocking=True)
        watched = {}
        for folder in folders:
            try:
                watched[self._queue.add_watch(f"{root}/{folder}", _CHANGES)] = folder
            except (FileNotFoundError, NotADirectoryError):
                self.distrust()
        # What happened in a folder between the scan and its first watch is unknown.
        if watched.items() - self._folders.items():
            self.distrust()
        for watch in self._folders.keys() - watched.keys():
            with suppress(OSError):  # The watch of a deleted folder went with it.
                self._queue.rm_watch(watch)
        self._folders, self._rules = watched, self._rules or self._rule_stamps()

    def _not_ignored(self, paths: list[str]) -> set[str] | None:
        inner = tuple(filter(None, self._checkouts))
        if len(paths) > _MOST_NEW_FILES or any(path.startswith(inner) for path in paths):
            return None
        if not paths:
            return set()
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--")
        try:
            return set(
                split_paths(run_git(self._project.root, "--literal-pathspecs", *listing, *paths))
            )
        except GitError as error:
            log.info("Scanning the files: %s", error)
            return None

    def _rule_stamps(self) -> list[Stamp | None]:
        """The state of the files outside the tree that decide what git lists."""
        root, shared = self._project.root, self._project.git_folder or self._project.root
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        files = [shared / "index", shared / "info/exclude", shared / "config", *self._excludes]
        files += [settings / "git/ignore", settings / "git/config", Path.home() / ".gitconfig"]
        files += [root / checkout / ".git/index" for checkout in sorted(self._checkouts)]
        files += sorted([*shared.glob("worktrees/*/index"), *shared.glob("modules/*/index")])
        return [file_stamp(file) for file in files]


def _is_local(root: Path) -> bool:
    """Whether the file system of `root`, and each one mounted inside it, reports all changes."""
    rows = (
        line.split() for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).split("\n")
    )
    mounts = {Path(row[1].replace("\\040", " ")): row[2] for row in rows if row}
    own = next((mounts[folder] for folder in (root, *root.parents) if folder in mounts), "")
    inside = (system for point, system in mounts.items() if point.is_relative_to(root))
    return _LOCAL_SYSTEMS.issuperset([own, *inside])
