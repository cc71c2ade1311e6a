import asyncio
import os
import sys

import psutil
import pytest

from codemate.cli.doctor import examine
from codemate.models.scripted import call
from codemate.tools.shell.sandbox.policy import SandboxError
from codemate.tools.shell.sandbox.sandbox import Sandbox
from tests.support.repos import make_repo, write_files
from tests.support.turns import send

needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="The stand-in is a script for sh.")
FILES = {"a.py": "x = 1\n", "a.ts": "export {}\n", ".gitignore": "node_modules\n"}


def broken(name):
    return call("write_file", path=name, content="undefined_name\n")


def running_in(root):
    children = psutil.Process().children(recursive=True)
    living = (one for one in children if one.status() != psutil.STATUS_ZOMBIE)
    return [one for one in living if one.name() in ("ty", "sleep") and one.cwd() == str(root)]


@pytest.fixture
def no_sandbox(monkeypatch):
    async def problem(self):
        return SandboxError("There is no sandbox.")

    monkeypatch.setattr(Sandbox, "problem", problem)


def give_own_server(root, script):
    write_files(root, {"node_modules/.bin/tsc": f"#!/bin/sh\n{script}\n"})
    (root / "node_modules/.bin/tsc").chmod(0o755)


async def test_a_server_starts_at_the_first_read_and_ends_with_codemate(work):
    shop = work(FILES)
    await shop()
    assert not running_in(shop.root)
    await shop(call("read_file", path="a.py"))
    async with asyncio.timeout(60):
        while not running_in(shop.root):
            await asyncio.sleep(0.05)
    await shop.client.close()
    assert not running_in(shop.root)


async def test_code_that_went_with_the_question_starts_a_server_once_the_model_works(work):
    shop = work(FILES)
    shop.model.steps += ["It sets x.", call("list_files"), "Done."]
    await send(shop.client, "What does @a.py do?")
    assert not shop.client.checkout.language_servers._tasks and not running_in(shop.root)
    await send(shop.client, "Change @a.py")
    async with asyncio.timeout(60):
        while not running_in(shop.root):
            await asyncio.sleep(0.05)


async def test_the_setting_turns_servers_off(work):
    shop = work(FILES, {"lsp.enabled": False})
    assert "error" not in (await shop(broken("b.py")))[0]
    assert not running_in(shop.root)
    assert "rename_symbol" not in [tool.name for tool in shop.model.requests[0].tools]


async def test_a_server_that_died_is_started_again(work):
    shop = work(FILES)
    await shop(broken("b.py"))
    running_in(shop.root)[0].kill()
    await shop(broken("c.py"))
    assert shop.broken == ["c.py:1"]


@needs_sh
async def test_a_frozen_server_is_waited_for_only_once(work):
    shop = work(FILES)
    await shop(broken("b.py"))
    (server,) = running_in(shop.root)
    server.suspend()
    shop.client.checkout.live.set("lsp.wait", 0.1)
    assert "error" not in (await shop(broken("c.py")))[0]
    shop.client.checkout.live.set("lsp.wait", 1_000)  # The test would time out if it waited again.
    assert "error" not in (await shop(broken("d.py")))[0]
    await shop.client.close()
    assert not running_in(shop.root)


@needs_sh
@pytest.mark.parametrize("script", ["exit 1", "echo nonsense; exec sleep 1000"])
async def test_a_server_that_never_starts_costs_only_the_check(work, no_sandbox, script):
    web = work(FILES, {"lsp.wait": 1}, trust=True)
    give_own_server(web.root, script)
    assert (await web(broken("b.ts")))[0].startswith("Created b.ts")
    await web.client.close()
    assert not running_in(web.root)


@needs_sh
async def test_a_server_that_sends_what_cannot_be_read_is_not_waited_for(work, no_sandbox):
    web = work(FILES, {"lsp.wait": 1_000}, trust=True)
    give_own_server(web.root, r"printf 'Content-Length: 3\r\n\r\n{{{'; exec sleep 1000")
    await web(broken("b.ts"))
    assert not running_in(web.root)


@needs_sh
@pytest.mark.parametrize(
    ("trust", "mode", "runs"),
    [
        (False, "yolo", False),
        (True, "agent", True),
        (True, "auto-edit", False),
        (True, "auto", False),
    ],
)
async def test_without_a_sandbox_a_projects_server_needs_trust_and_approved_edits(
    work, no_sandbox, trust, mode, runs
):
    web = work(FILES, {"mode": mode}, trust=trust)
    give_own_server(web.root, "touch ran")
    await web(broken("b.ts"))
    assert (web.root / "ran").exists() == runs
    assert ("/trust" in web.events.notices) != trust


@needs_sh
async def test_a_projects_server_runs_in_the_sandbox(work, typescript, monkeypatch):
    path = os.environ["PATH"]
    real = typescript(7) / ".bin" / "tsc"
    monkeypatch.setenv("PATH", path)
    monkeypatch.setenv("TYPESCRIPT_HOME", str(real))  # So the sandbox shows it, even under /tmp.
    web = work(FILES, {"mode": "auto"}, trust=True)
    if await web.client.checkout.shell.sandbox.problem():
        pytest.skip("There is no sandbox here.")
    give_own_server(web.root, f'touch ran; exec "{real}" "$@"')
    await web(broken("b.ts"))
    assert web.broken == ["b.ts:1"] and not (web.root / "ran").exists()


async def test_python_is_checked_in_an_untrusted_folder_without_running_its_programs(work):
    script = "#!/bin/sh\ntouch ran\n"
    programs = {f".venv/bin/{name}": script for name in ("python", "python3", "ty")}
    shop = work(FILES | programs | {".venv/pyvenv.cfg": "home = .venv/bin\n"})
    for name in programs:
        (shop.root / name).chmod(0o755)
    await shop(broken("b.py"))
    assert shop.broken == ["b.py:1"] and not (shop.root / "ran").exists()


def test_doctor_names_each_languages_server_or_how_to_get_one(tmp_path, typescript, monkeypatch):
    modules = typescript(7)
    root = make_repo(tmp_path / "mixed", FILES | {"a.go": "package a\n"})
    folders = (one for one in os.get_exec_path() if not os.path.exists(os.path.join(one, "gopls")))
    monkeypatch.setenv("PATH", os.pathsep.join(folders))

    def checks(trust):
        found = examine(root, {"lsp.enabled": True}, trust=trust, offline=True)
        return [f"{one.text} {one.mend}" for one in found if one.topic == "Checks"]

    python, script, go = checks(trust=True)
    assert python.startswith("Python edits are checked by ") and str(modules) in script
    assert "There is no Go server. Run `go install" in go
    assert "not trusted" in checks(trust=False)[1]
