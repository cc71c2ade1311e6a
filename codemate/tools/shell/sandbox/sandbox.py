"""Finds out whether commands can be confined here, and draws up the policy for each."""

import asyncio
import glob
import logging
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from codemate.errors import CodemateError
from codemate.settings.schema import Settings
from codemate.tools.permissions.hook_files import hook_files
from codemate.tools.permissions.paths import CONTROLLING, ResolvedPath, hooks_folder, locate
from codemate.tools.shell.executor import model_environment
from codemate.tools.shell.job import Job
from codemate.tools.shell.sandbox.bubblewrap import Bubblewrap
from codemate.tools.shell.sandbox.history import ObjectStore
from codemate.tools.shell.sandbox.policy import Confinement, Policy, SandboxError, sandbox_table
from codemate.tools.shell.sandbox.seatbelt import Seatbelt
from codemate.tools.shell.sandbox.survey import Findings, Survey, is_secret
from codemate.translation import phrase
from codemate.workspace.access import ACCESS_FILES, access_rules
from codemate.workspace.git import GitError, run_git, split_paths
from codemate.workspace.project import Project, own_git_folder
from codemate.workspace.secrets import redact
from codemate.workspace.text import digest

log = logging.getLogger(__name__)

MAX_FOLDERS = 200_000
MAX_HIDDEN = 1_000
_NEARBY_FOLDERS = 400
_QUIET_SECONDS = 3.0
_SETUP_SECONDS = 20.0
_SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_LOCATION_VARIABLE = re.compile(r"(PATH|HOME|_ENV|_PREFIX|_ROOT)$")
_PATH_IN_LINE = re.compile(r"""(?<![\w.~/-])(?:~|\.\.)?/[^\s'"`;:&|<>()$\0]+""")
_NPMRC = ".npmrc"
_NPM_CREDENTIAL = re.compile(
    r"^[^=\n]*(?:_auth|token|password|secret|key|otp)\w*\s*=.*", re.I | re.M
)
_INSTALL = phrase("Install it with `sudo apt install bubblewrap`, or the same with dnf or pacman.")


class Sandbox:
    """One project's sandbox. Its commands share a temporary folder and a cache, and no more."""

    def __init__(
        self,
        project: Project,
        settings: Callable[[], Settings],
        warn: Callable[[str], None] = log.warning,
    ) -> None:
        self._warn = warn
        self._project = project
        self._settings = settings
        self._survey = Survey(project.root, access_rules(project.root))
        self._preparing = asyncio.Lock()
        self._tried = False
        self._problem: SandboxError | None = None
        self._named: set[str] = set()
        self._hooks: tuple[object, str] | None = None
        self._index_copied: object = None
        self._found_tracked: tuple[object, list[str]] | None = None
        self._histories: dict[Path, ObjectStore] = {}

    async def problem(self) -> SandboxError | None:
        """Why commands cannot be confined, if they cannot. The first call tries one."""
        async with self._preparing:
            if not self._tried:
                try:
                    await self._try()
                except SandboxError as error:
                    self._problem = error
                self._tried = True
        return self._problem

    async def confine(
        self,
        command: str,
        *,
        read_only: bool = False,
        opened: Sequence[str] = (),
        piped: bool = False,
    ) -> Confinement:
        """An executor for `command`. Each `read` rule in `opened` reveals the file it names."""
        if problem := await self.problem():
            raise problem
        async with self._preparing:
            explaining = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._explain_wait)
            try:
                policy = await asyncio.to_thread(self._policy, command, read_only, opened)
                if sys.platform == "linux":
                    policy = replace(policy, substitutes=await self._substitutes(policy))
            except OSError as error:
                raise _unprepared(error) from error
            finally:
                explaining.cancel()
        return self._executor(replace(policy, piped=piped))

    def close(self) -> None:
        if "_scratch" in vars(self):
            self._scratch.cleanup()

    def _explain_wait(self) -> None:
        if any(store.is_updating for store in [*self._histories.values()]):
            self._warn(
                phrase("The sandbox is going through git's history for files that you keep back.")
            )

    # Whether it works

    async def _try(self) -> None:
        if self._project.is_too_broad:
            raise SandboxError(
                f"A sandbox that may write to all of {self._project.root} would protect nothing.",
                "Start codemate in one project's folder.",
            )
        try:
            policy = Policy(self._folder("tmp"), hidden=(self._folder("copies"),))
        except OSError as error:
            raise _unprepared(error) from error
        if complaint := await self._run("true", policy):
            fix = "It cannot run inside another sandbox."
            if sys.platform == "linux":
                fix = (
                    "It needs bubblewrap 0.5 or later, and user namespaces: containers often "
                    "forbid them, and Ubuntu 24.04 wants an AppArmor profile for bwrap."
                )
            raise SandboxError(
                phrase("The sandbox does not start ({complaint}).", complaint=complaint), fix
            )

    def _executor(self, policy: Policy) -> Confinement:
        if sys.platform == "darwin":
            return Seatbelt(self._program, policy)
        return Bubblewrap(self._program, policy, self._warn)

    @cached_property
    def _program(self) -> str:
        if sys.platform == "darwin":
            return _SANDBOX_EXEC
        if sys.platform != "linux":
            raise SandboxError(
                phrase("There is no sandbox for this system."), phrase("On Windows, use WSL 2.")
            )
        root = self._project.root  # A program that the project brings would be no sandbox.
        folders = (folder for folder in os.get_exec_path() if not locate(root, folder).inside)
        if found := shutil.which("bwrap", path=os.pathsep.join(folders)):
            return found
        raise SandboxError(
            phrase("The sandbox needs bubblewrap, which is not installed."), _INSTALL
        )

    async def _run(self, command: str, policy: Policy) -> str:
        """Run a command of codemate's own in the sandbox, and say what went wrong, if anything."""
        job, executor = Job(0, command), self._executor(policy)
        try:
            await job.start(executor, self._project.root, model_environment(()))
            await job.wait(_SETUP_SECONDS)
        except CodemateError as error:
            return str(error)
        finally:
            await job.stop()
        return "" if job.status == 0 else job.text().strip() or f"exit status {job.status}"

    # The policy

    def _policy(self, command: str, read_only: bool, opened: Sequence[str]) -> Policy:
        project, settings = self._project, self._settings().sandbox
        if (access := access_rules(project.root)).version != self._survey.access.version:
            self._survey, self._histories = Survey(project.root, access), {}
        inside = self._survey.below(project.root, folders=MAX_FOLDERS)
        if str(project.root) in inside.secrets:
            raise SandboxError(
                f"The sandbox cannot search {project.root}.", "Run `chmod u+rx` on it."
            )
        named = {locate(project.root, path).path for path in _PATH_IN_LINE.findall(command)}
        self._named |= set(map(str, filter(os.path.exists, named)))
        cache = self._cache()
        caches = {name: str(cache / folder) for name, folder in sandbox_table()["caches"].items()}
        writable = [cache] if read_only else [cache, project.root, *self._more_writable()]
        secrets = {*inside.secrets, *self._secrets_elsewhere(), *filter(is_secret, self._named)}
        unseen = {*secrets.difference(self._tracked(inside.secrets)), *inside.kept}
        denied = access.denied_paths()
        unseen |= {str(path) for path in denied if locate(project.root, path).read_denial}
        hidden = _outermost(
            place.path
            for place in (locate(project.root, name) for name in unseen)
            if _stays_hidden(place, opened) and not project.root.is_relative_to(place.path)
        )
        if inside.unvisited or len(hidden) > MAX_HIDDEN:
            raise SandboxError(
                f"The sandbox can search {MAX_FOLDERS:,} folders and hide {MAX_HIDDEN:,} secrets "
                f"files, and {project.root} has more.",
                "Start codemate in a smaller project.",
            )
        # A command that provably only reads was proved to quote no kept file either.
        stores = {} if read_only or not access.hides_anything else self._stores(inside)
        return Policy(
            temporary=self._folder("tmp"),
            writable=tuple(writable),
            guarded=tuple({*self._guarded(), *_outermost(map(Path, inside.guarded)), *denied}),
            hidden=(*hidden, *stores),
            substitutes={store: copy for store, copy in stores.items() if copy},
            needed=(*map(Path, self._named), *_locations(), *filter(None, [project.git_folder])),
            variables={"TMPDIR": str(self._folder("tmp")), **caches, **self._lfs_storage()},
            network=settings.network,
            unix_sockets=settings.unix_sockets,
            own_sockets=not read_only,  # They take time to set up.
        )

    def _more_writable(self) -> list[Path]:
        root, named = self._project.root, self._settings().sandbox.writable
        folders = (Path(os.path.normpath(root / os.path.expanduser(name))) for name in named)
        # A command could turn a folder of the project into a link to any other.
        return [each.resolve() for each in folders if each.is_dir() and root not in each.parents]

    def _secrets_elsewhere(self) -> list[str]:
        """The usual places, codemate's own, and the top of the home folder and of neighbours."""
        folders = self._project.folders
        own = (folders.data, *folders.config.glob("*.toml"))
        usual = (*map(os.path.expanduser, sandbox_table()["hidden"]), *map(str, own))
        found = list(filter(os.path.exists, usual))
        depth = 0 if sys.platform == "darwin" else 1  # It would ask for access to Documents.
        for top in {Path.home(), self._project.root.parent} - {
            Path(tempfile.gettempdir()),
            Path("/"),
        }:
            nearby = self._survey.below(top, folders=_NEARBY_FOLDERS, depth=depth)
            found += [*nearby.secrets, *nearby.kept]
        return found

    def _guarded(self) -> list[Path]:
        project = self._project
        root, git = project.root, project.git_folder
        version = _version(git / "config") if git else None
        if self._hooks is None or self._hooks[0] != version:
            self._hooks = version, hooks_folder(project) if git else ""
        others = (git, self._hooks[1], project.folders.config, project.folders.data)
        # What lands on the PATH would be run by codemate itself, as git is.
        programs = (locate(root, folder).path for folder in os.get_exec_path())
        return [
            *(root / name for name in CONTROLLING),
            *filter(Path.exists, (root / name for name in ACCESS_FILES)),
            *hook_files(root, self._settings()),
            *(locate(root, path).path for path in others if path),
            *(folder for folder in programs if root in folder.parents and folder.is_dir()),
        ]

    def _cache(self) -> Path:
        cache = self._project.cache_folder / "sandbox"
        cache.mkdir(parents=True, exist_ok=True)
        users = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        for name in sandbox_table()["installed"]:
            if (users / name).is_dir() and not os.path.lexists(cache / name):
                (cache / name).symlink_to(users / name)
        return cache.resolve()

    @cached_property
    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="codemate-", ignore_cleanup_errors=True)

    def _folder(self, name: str) -> Path:
        folder = Path(self._scratch.name, name).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    # Git

    def _tracked(self, files: Sequence[str]) -> list[str]:
        """Those that git tracks. Whoever has the repository has them, and its tests need them."""
        root = self._project.root
        if not files or self._project.git_folder is None:
            return []
        wanted = _version(_index_file(root)), sorted(files)
        if self._found_tracked is None or self._found_tracked[0] != wanted:
            listed = []
            with suppress(GitError):  # They all stay hidden then.
                listed = split_paths(run_git(root, "ls-files", "-z"))
            tracked = {f"{root}/{name}" for name in listed}.intersection(files)
            self._found_tracked = wanted, list(filter(os.path.isfile, tracked))
        return self._found_tracked[1]

    def _stores(self, inside: Findings) -> dict[Path, Path | None]:
        """Where git has copies of kept files, each place with what to show instead, if anything."""
        root, git = self._project.root, self._project.git_folder
        nested = (Path(path).parent for path in inside.guarded if os.path.basename(path) == ".git")
        stores: dict[Path, Path | None] = {}
        for checkout in {*nested, *([root] if git else [])}:
            if not os.path.isfile(own_git_folder(checkout) / "HEAD"):
                continue
            try:
                history = self._histories.get(checkout) or self._history(checkout)
                if copy := history.stand_in():
                    stores |= {history.store: copy, history.store.with_name("lfs"): None}
            except GitError as error:
                raise SandboxError(error.cause, error.mend) from error
        if git:  # A submodule's store is named after its path.
            stores |= {git / "modules" / os.path.relpath(path, root): None for path in inside.kept}
        return {store: copy for store, copy in stores.items() if store.is_dir()}

    def _history(self, checkout: Path) -> ObjectStore:
        survey, prefix = self._survey, f"{checkout}/".removeprefix(f"{self._project.root}/")
        folder = self._project.cache_folder / "history" / digest(prefix)
        self._histories[checkout] = ObjectStore(
            checkout, folder, lambda name: survey.is_kept(prefix + name), survey.access.version
        )
        return self._histories[checkout]

    def _lfs_storage(self) -> dict[str, str]:
        """Even `git status` has LFS store a changed file, and `.git` is read-only."""
        if (git := self._project.git_folder) is None or not (git / "lfs").is_dir():
            return {}
        count = os.environ.get("GIT_CONFIG_COUNT", "")
        index = int(count) if count.isdecimal() else 0
        return {
            "GIT_CONFIG_COUNT": str(index + 1),
            f"GIT_CONFIG_KEY_{index}": "lfs.storage",
            f"GIT_CONFIG_VALUE_{index}": str(self._folder("tmp") / "lfs"),
        }

    async def _substitutes(self, policy: Policy) -> dict[Path, Path]:
        """Settings without their credentials, and an index that overlooks the hidden files."""
        root, git = self._project.root, self._project.git_folder
        substitutes = dict(policy.substitutes)
        for file in policy.hidden:
            if file.name == _NPMRC and not locate(root, file).hidden:
                with suppress(OSError):
                    copy = self._folder("copies") / digest(os.fsencode(file))
                    copy.write_text(_npm_settings(file), "utf-8", "surrogateescape")
                    substitutes[file] = copy
        if git is None:
            return substitutes
        with suppress(FileNotFoundError):
            config = _read(git / "config")
            if (redacted := redact(config)) != config:
                copy = substitutes[git / "config"] = self._folder("copies") / "config"
                copy.write_text(redacted, "utf-8", "surrogateescape")
        names = [str(path.relative_to(root)) for path in policy.hidden if root in path.parents]
        if names and (index := _index_file(root)).is_file():
            copy = self._folder("copies") / "index"
            if self._index_copied != (wanted := (_version(index), names)):
                shutil.copy2(index, copy)
                await self._overlook(names, copy, policy)
                self._index_copied = wanted
            substitutes[index] = copy
        return substitutes

    async def _overlook(self, names: list[str], index: Path, policy: Policy) -> None:
        """Or `git diff` would fail on a tracked file that is hidden. If this fails, it still does.

        It runs in the sandbox, as writing an index can start the repository's filters.
        """
        listed = shlex.join(["git", "--literal-pathspecs", "ls-files", "-z", "--", *names])
        await self._run(
            f"{listed} | git update-index --skip-worktree -z --stdin",
            replace(policy, writable=(index.parent,), variables={"GIT_INDEX_FILE": str(index)}),
        )


def _stays_hidden(place: ResolvedPath, opened: Sequence[str]) -> bool:
    if place.read_denial:
        return True
    if place.path.name == _NPMRC and not place.ignored:  # npm passes over one that it cannot read.
        with suppress(OSError):
            if _npm_settings(place.path) == _read(place.path):
                return False
    return glob.escape(place.name) not in opened


def _npm_settings(file: Path) -> str:
    text = _read(file)  # npm reads no UTF-16, and nor would the search for credentials.
    return "" if "\0" in text else redact(_NPM_CREDENTIAL.sub("", text))


def _read(file: Path) -> str:
    return file.read_text("utf-8", "surrogateescape")


def _index_file(root: Path) -> Path:
    return own_git_folder(root).resolve() / "index"


def _version(file: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not (kept and path.is_relative_to(kept[-1])):
            kept.append(path)
    return kept


def _locations() -> set[Path]:
    """The places where the environment says that programs and libraries are."""
    lists = (value for name, value in os.environ.items() if _LOCATION_VARIABLE.search(name))
    return {Path(path) for value in lists for path in value.split(os.pathsep)}


def _unprepared(error: OSError) -> SandboxError:
    return SandboxError(
        f"The sandbox could not prepare {error.filename or 'its files'}: {error.strerror}.",
        "Check that the disk has room and that you may write there.",
    )
