"""Builds git repositories for tests."""

import subprocess


def git(root, *arguments):
    command = ["git", "-C", str(root), *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit_all(root, subject="Change files"):
    git(root, "add", "-A")
    git(root, "-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", subject)


def make_repo(root, files, *, commit=True):
    root.mkdir(parents=True, exist_ok=True)
    git(root, "init", "-q", "-b", "main")
    write_files(root, files)
    if commit:
        commit_all(root, "Start")
    return root
