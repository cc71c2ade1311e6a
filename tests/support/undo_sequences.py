"""Plays seeded random sequences of edits, commands, undo and redo, and looks for lost content.

It judges only by what is on disk. Content that an undo took from there is owed, until it is seen
again; at the end, `/redo files` has to bring back all that is still owed.
"""

import os
import random
import shlex
import subprocess
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from codemate.assistant.startup import Options, open_client
from codemate.engine.calls import call_tool
from codemate.engine.events import Choices
from codemate.errors import CodemateError
from codemate.models.scripted import call
from codemate.tools.permissions.approval import Decision
from codemate.tools.undo import restore, snapshot, state
from tests.support.repos import make_repo, write_files
from tests.support.turns import User, begun_turn, send

LARGE = 2_000  # Stands for the size past which no copy is kept.
TRACKED = ["a", "d/b", "d/e/中 文", "sub/inner"]
IGNORED = ["data/x", "data/deep/y", "local.db", "d/own.db", "node_modules/m", "sub/own.tmp"]
UNCOPIED = ["big", "d/big", "../outside/o", "../outside/big"]
FILES = [*TRACKED, *IGNORED, *UNCOPIED]
PATHS = [*FILES, "d", "data", "sub", "node_modules", "new", "n/e/w", "a.gz", "data/new"]
COMMANDS = [
    "mv {0} {1}", "mv {0} {1}", "mv {0} new", "mkdir -p n && mv {0}/* n/", "rm -rf {0}",
    "cp -R {0} {1}", "cp -p {0} {1} && rm {0}", "gzip -nf {0}", "echo {text} >> {0}",
    "echo {text} > {0}", "yes {text} | head -500 > {0}", "rm -rf {0} && echo {text} > {0}",
    "rm -rf {0} && mkdir {0} && echo {text} > {0}/b", "rm -rf {0} && ln -s a {0}",
    "ln -f {0} {1}", "chmod 700 {0}", "rm .gitignore", "echo {0} >> .gitignore",
    "git stash -q", "git stash pop -q", "git add -A", "git mv {0} {1}", "git commit -qm {text}",
]  # fmt: skip


class LostContentError(AssertionError):
    pass


def contents(folder):
    """The bytes of every file below `folder`, git's own aside."""
    found = set()
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name != ".git"]
        paths = (Path(parent, name) for name in names)
        found |= {path.read_bytes() for path in paths if not path.is_symlink()}
    return found


def make_world(folder):
    """A repository with another inside it, ignored and large files, and a folder beside it."""
    root = folder / "root"
    texts = {name: f"first {name}\n" * (LARGE if name.endswith("big") else 1) for name in FILES}
    make_repo(root / "sub", {".gitignore": "*.tmp\n"})
    make_repo(root, {".gitignore": "data/\n*.db\nnode_modules/\n", "a": "committed\n"})
    write_files(root, texts)
    for name in FILES:
        os.utime(root / name, (1_700_000_000, 1_700_000_000))
    return root


@contextmanager
def killed_after(operations):
    """An undo or a redo stops dead after so many file operations, with its transaction lost."""
    left = iter(range(operations))

    def dying(work):
        def operation(*arguments):
            if next(left, None) is None:
                raise CodemateError("Killed.", "")
            return work(*arguments)

        return operation

    names = ("_move", "_remove", "_remove_folder", "_put")
    with patch.multiple(restore, **{name: dying(getattr(restore, name)) for name in names}):
        yield


class Sequence:
    """Two conversations and the user, at work in one folder."""

    def __init__(self, root, seed):
        self.root = root
        self.random = random.Random(seed)
        self.history = []
        self.counts = Counter()
        self.owed = set()
        self.opened = []
        self.assistants = [self.open(), self.open()]
        self.turns = {}  # The running one of each conversation.
        self.authors = {}  # The conversation that wrote each text with an edit.

    def open(self, resume=None):
        self.opened.append(open_client(Options(self.root, {"mode": "yolo"}, resume=resume)))
        return self.opened[-1]

    async def play(self, length):
        actions = [self.turn, self.undo, self.redo, self.save, self.overlap, self.kill, self.rewind]
        try:
            with (
                patch.object(state, "MAX_KEPT_BYTES", LARGE),
                patch.object(snapshot, "SMALL_FILE_BYTES", LARGE),
                patch.object(snapshot, "SMALL_FOLDER_ENTRIES", self.random.choice([2, 3, 200])),
            ):
                for action in [
                    self.turn,
                    *self.random.choices(actions, [6, 5, 2, 2, 1, 2, 2], k=length),
                ]:
                    who = int(self.random.random() < 0.25) if self.history else 0
                    self.counts[action.__name__] += 1
                    await action(who)
                await self.collect()
        finally:
            for client in self.opened:
                await client.close()

    async def turn(self, who):
        undo = self.begin(who).undo
        for _ in range(self.random.randint(1, 3)):
            if self.random.random() < 0.3:
                await self.edit(who)
            else:
                await self.call(who, "run_shell", command=self.command())
        await undo.end()

    async def undo(self, who, command="/undo"):
        option = self.random.choice(["", "", "", "keep", "force"])
        user = partial(self.decide, asked := [])
        removed = await self.take_back(who, f"{command} {option}", user)
        theirs = {text for text in removed if self.authors.get(text, who) != who}
        if theirs and not (asked or option == "force"):
            self.fail("Another conversation's work was undone unasked", theirs)

    async def rewind(self, who):
        """To any message, with either part or both, and sometimes in a fork."""
        if points := self.assistants[who].conversation.points:
            if self.random.random() < 0.2:
                await self.type(who, "/fork", User(False))
            part = self.random.choice(["", "", "files", "conversation"])
            await self.undo(who, f"/rewind {self.random.randint(1, len(points))} {part}")

    async def redo(self, who):
        option = self.random.choice(["", "", "keep", "force", "files"])
        await self.type(who, f"/redo {option}", User(self.random.random() < 0.7))

    async def save(self, who):
        """The user saves a file."""
        self.shell(f"echo {self.text()} > {shlex.quote(self.random.choice(PATHS))}")

    async def overlap(self, who):
        """The other conversation takes a whole turn while this one's command runs."""
        undo = self.begin(who).undo
        async with undo.watching(print):
            self.shell(self.command())
            await self.turn(1 - who)
        await undo.end()

    async def kill(self, who):
        """codemate dies in a command, an undo or a redo, and is started again."""
        if self.random.random() < 0.3:
            undo = self.begin(who).undo
            with patch.object(self.assistants[who].checkout.checkpoints, "queue"):
                async with undo.watching(print):
                    self.shell(self.command())
        else:
            self.history.append("killed in:")
            with killed_after(self.random.randint(0, 3)):
                await self.random.choice([self.undo, self.rewind, self.redo])(who)
        conversation = self.assistants[who].conversation
        if conversation.journal.path.exists():
            self.assistants[who] = self.open(conversation.id)

    async def collect(self):
        self.counts["owed at the end"] = len(self.owed)
        for who in (0, 1):
            for _ in range(self.counts.total()):  # One turn may have been undone several times.
                if not self.owed:
                    return
                events = await self.type(who, "/redo files force", User(False))
                for choice in (choice for one in events.of(Choices) for choice in one.choices):
                    await self.type(who, choice.send, User(False))
                if "No undone turn" in events.notices:
                    break
        if self.owed:
            self.fail("Nothing brings back", self.owed)

    # The parts of an action

    async def decide(self, asked, request):
        """The user mostly agrees, and leaves some files out."""
        asked.append(request)
        left_out = frozenset(path for path in request.checklist if self.random.random() < 0.3)
        self.history.append(f"leaves out {sorted(left_out)}")
        return Decision(self.random.random() < 0.7, left_out=left_out)

    def begin(self, who):
        self.history.append(f"{who} begins a turn")
        self.turns[who] = begun_turn(self.assistants[who], User(True))
        return self.turns[who]

    async def edit(self, who):
        path, text = self.random.choice(PATHS), self.text()
        await self.call(who, "read_file", path=path)
        await self.call(who, "write_file", path=path, content=text)
        self.authors[text.encode()] = who

    async def call(self, who, name, /, **arguments):
        self.history.append(f"{who} {name} {arguments}")
        await call_tool(self.turns[who], call(name, **arguments))
        if name == "run_shell":
            await self.turns[who].undo.changed_paths()  # Waits for the checkpoint after it.
            self.authors.clear()  # A command may have moved or copied any of them.

    async def take_back(self, who, typed, user):
        before = contents(self.root.parent)
        await self.type(who, typed, user)
        removed = before - contents(self.root.parent)
        self.counts["contents removed by undo"] += len(removed)
        self.owed |= removed
        return removed

    async def type(self, who, typed, user):
        events = await send(self.assistants[who], typed, approve=user)
        self.history.append(f"{who} {typed}: {events.notices}")
        expected = ("Killed.", "Nothing was undone", "Nothing was redone")
        if events.outcome != "finished" and not any(text in events.notices for text in expected):
            self.fail("It failed", events.notices)
        if typed.startswith("/redo"):
            self.authors.clear()  # What it brings back is now this conversation's doing.
        self.owed -= contents(self.root.parent)
        return events

    def shell(self, line):
        self.history.append(f"shell {line}")
        subprocess.run(["bash", "-c", line], cwd=self.root, capture_output=True)

    def command(self):
        names = (shlex.quote(self.random.choice(PATHS)) for _ in range(2))
        return self.random.choice(COMMANDS).format(*names, text=self.text())

    def text(self):
        return f"text-{self.random.getrandbits(32)}"

    def fail(self, what, detail):
        raise LostContentError("\n".join([f"{what}: {detail!r:.300}", *self.history]))
