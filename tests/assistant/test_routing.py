from codemate.engine.events import Sources
from tests.support.turns import send


async def test_workspace_sends_the_code_that_it_lists_as_sources(start):
    assistant = start("With HMAC.")
    events = await send(assistant, "@workspace how is the session cookie signed?")
    assert events.text == "With HMAC."
    assert events.of(Sources)[0].passages[0].path == "shop/sessions.py"
    assert "hmac.new" in assistant.session.model.requests[0].text


async def test_a_memory_is_sent_after_a_restart(start):
    await send(start(), "/remember indent with tabs")
    assistant = start("Done.")
    await send(assistant, "write a loop")
    assert "indent with tabs" in assistant.session.model.requests[0].text
