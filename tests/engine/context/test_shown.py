from codemate.engine.context.shown import unseen
from codemate.engine.conversation.sent import Known
from codemate.retrieval.passage import Passage

FUNCTION = Passage("a.py", 1, 30, "\n".join(f"line {number}" for number in range(1, 31)))


def rest_after(*ranges):
    return [one.line_numbers for one in unseen(FUNCTION, Known({}, {}, {"a.py": [*ranges]}))]


def test_a_long_run_that_was_shown_is_left_out():
    assert rest_after([1, 10], [16, 25]) == [[11, 12, 13, 14, 15, 26, 27, 28, 29, 30]]


def test_a_function_that_went_as_its_skeleton_is_sent_whole_rather_than_in_shreds():
    assert rest_after([1, 2], [9, 10], [20, 20]) == [FUNCTION.line_numbers]


def test_nothing_is_sent_again_when_nothing_is_new():
    assert rest_after([1, 3], [4, 30]) == []
