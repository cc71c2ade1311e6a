"""Lists a project's files: tracked ones, and untracked ones that are not ignored."""

import logging
import os
from pathlib import Path

from codemate.workspace.git import GitError, run_git, split_paths
from codemate.workspace.project import Project

log = logging.getLogger(__name__)


def list_files(project: Project) -> list[str]:
    """Sorted paths relative to the root, with forward slashes."""
    if project.git_folder:
        try:
            listed = run_git(project.root, "ls-files", "-z", "-co", "--exclude-standard")
        except GitError as error:
            log.warning("Walking the folder instead of asking git: %s", error)
        else:
            return sorted({path for path in split_paths(listed) if (project.root / path).is_file()})
    return sorted(_walk(project.root))


def _walk(root: Path) -> list[str]:
    paths: list[str] = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths += [Path(folder, name).relative_to(root).as_posix() for name in names]
    return paths
