import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codemate.models.messages import ToolSpec
from codemate.models.text_tool_calls import text_tool_calls

PROPERTIES = {"path": {"type": "string"}, "start_line": {"type": "integer"}}
TOOLS = [ToolSpec("read_file", "Read.", {"type": "object", "properties": PROPERTIES})]
ARGUMENTS = '{"path": "12", "start_line": 3}'
CALL = f'{{"name": "read_file", "arguments": {ARGUMENTS}}}'


def recovered(text):
    return [(call.name, json.loads(call.arguments)) for call in text_tool_calls(text, TOOLS)]


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"[{CALL}]",
        f"I will read it.\n```json\n{CALL}\n```",
        f"I will read it. {CALL}",
        f"我来看看。<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>{CALL}",
        repr(json.loads(CALL)),
        f"<tools>\n{ {'type': 'function', 'function': json.loads(CALL)}!r}\n</tools>\nDone.",
        f"[TOOL_CALLS][{CALL}]",
        f"[TOOL_CALLS]read_file[ARGS]{ARGUMENTS}",
        f'<|python_tag|>{{"name": "read_file", "parameters": {ARGUMENTS}}}<|eom_id|>',
        json.dumps({"tool_calls": [{"function": {"name": "read_file", "arguments": ARGUMENTS}}]}),
        f"<function=read_file>{ARGUMENTS}</function>",
        "<tool_call>\n<function=read_file>\n<parameter=path>\n12\n</parameter>\n"
        "<parameter=start_line>\n3\n</parameter>\n</function>\n</tool_call>",
        '<invoke name="read_file"><parameter name="path">12</parameter>'
        '<parameter name="start_line">3</parameter></invoke>',
        '```tool_code\nread_file(path="12", start_line=3)\n```',
    ],
)
def test_a_printed_call_is_recovered(text):
    assert recovered(text) == [("read_file", {"path": "12", "start_line": 3})]


def test_several_calls_keep_their_order_and_get_ids_of_their_own():
    text = f"<tool_call>{CALL}</tool_call>\n<tool_call>{CALL.replace('12', 'b')}</tool_call>"
    assert [arguments["path"] for _, arguments in recovered(text)] == ["12", "b"]
    assert len({call.id for call in text_tool_calls(text, TOOLS)}) == 2


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Call read_file with a path.",
        f"For example:\n```json\n{CALL}\n```",
        f"```json\n{CALL}\n```\nThat is how a request looks.",
        f"The parser expects `<tool_call>{CALL}</tool_call>` there.",
        f"The fixture:\n```xml\n<tool_call>{CALL}</tool_call>\n```",
        '```python\nread_file(path="a.py")\n```',
        '{"name": "read_file", "version": "1.0"}',
        '{"name": "read_file", "description": "Read.", "parameters": {}}',
        CALL.replace("read_file", "launch"),
    ],
)
def test_talk_about_a_call_is_not_a_call(text):
    assert text_tool_calls(text, TOOLS) == ()


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "read_file", "arguments": {"path":',
        "<function=read_file>\n<parameter=path>\nhalf a na",
    ],
)
def test_a_call_that_was_cut_off_stays_broken_so_that_it_is_not_run(text):
    (call,) = text_tool_calls(text, TOOLS)
    with pytest.raises(json.JSONDecodeError):
        json.loads(call.arguments)


PIECES = [
    CALL,
    "<tool_call>",
    "</tool_call>",
    "<function=read_file>",
    "```",
    "\n",
    "read_file(",
    ")",
]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, *'{}[]",:']) | st.text(max_size=4)).map("".join))
def test_any_text_gives_only_offered_tools(text):
    assert {call.name for call in text_tool_calls(text, TOOLS)} <= {"read_file"}


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join), st.booleans())
def test_an_argument_survives_whatever_it_holds(value, is_tagged):
    call = json.dumps({"name": "read_file", "arguments": {"path": value}})
    text = f"<tool_call>{call}</tool_call>" if is_tagged else call
    assert recovered(text) == [("read_file", {"path": value})]
