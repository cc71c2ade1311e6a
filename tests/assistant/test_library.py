import os
from pathlib import Path

import pytest

from codemate import Codemate, CodemateError, agent
from codemate.testing import ScriptedModel, call, sandbox
from tests.support.plugins import user_files


async def test_a_program_can_search_remember_and_ask(repo):
    async with Codemate(repo / "shop") as codemate:
        assert codemate.root == repo
        assert (await codemate.search("sign cookie", k=1))[0].path == "shop/sessions.py"
        saved = await codemate.remember("Indent with tabs", scope="global")
        with pytest.raises(CodemateError, match="Not remembered"):
            await codemate.remember("Use ghp_" + "a1B2" * 9)
        answer = await codemate.ask("@workspace how is the cookie signed?")
        assert answer.sources[0].path == "shop/sessions.py"
    async with Codemate(repo) as later:
        assert [memory.id for memory in await later.recall("indent")] == [saved.id]


async def test_a_failed_turn_and_a_wrong_setting_raise(repo):
    with pytest.raises(CodemateError, match="Did you mean mode"):
        Codemate(repo, settings={"mod": "ask"})
    async with sandbox(model=ScriptedModel(CodemateError("The key is wrong."))) as codemate:
        with pytest.raises(CodemateError, match="The key is wrong"):
            await codemate.ask("hello")


async def only_edits(request):
    return request.kind == "edit"


@pytest.mark.parametrize(
    ("approve", "written"),
    [(False, False), (True, True), (lambda _: False, False), (only_edits, True)],
)
async def test_approval_is_a_flag_or_a_function(approve, written):
    model, streamed = ScriptedModel(call("write_file", path="a.txt", content="a"), "All done."), []
    async with sandbox(model=model) as codemate:
        answer = await codemate.ask("write it", approve=approve, on_text=streamed.append)
        assert (codemate.root / "a.txt").exists() is written
    assert (str(answer), streamed) == ("All done.", ["All ", "done."])


async def test_a_sandbox_neither_reads_nor_writes_the_users_data():
    @agent
    async def keeper(turn):
        await turn.remember("Indent with tabs", scope="global")
        turn.suggest("again")
        return {"found": [passage.path for passage in await turn.search("total")]}

    home = user_files({"agents/mine.md": "Mine.", "config.toml": "broken = ["})
    before = set(Path(os.environ["HOME"]).rglob("*"))
    async with sandbox(keeper, files={"src/cart.py": "total = 1\n"}) as codemate:
        answer = await codemate.ask("@keeper")
        assert "@mine" not in (await codemate.ask("/agents")).text
    assert (answer.metadata, answer.follow_ups) == ({"found": ["src/cart.py"]}, ("@keeper again",))
    assert set(home.parent.rglob("*")) == before
    assert not codemate.root.exists()
