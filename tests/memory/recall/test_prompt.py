import pytest

from codemate.memory.recall.prompt import MemoryPromptBuilder
from codemate.models.tokens import count_tokens
from tests.support.memories import open_memories, standing, texts, write_memories
from tests.support.repos import write_files


def crowd(memories):
    """Far more memories than fit."""
    lines = [f"never call helper_{n} from the view layer" for n in range(80)]
    lines += [f"team {n} sits on floor {n} of the office" for n in range(80)]
    write_memories(memories, "global", "".join(f'[[memory]]\ntext = "{line}"\n' for line in lines))


def whole(built):
    return f"{built.rules}{built.memories}{built.reminder}"


def test_every_memory_is_sent_while_they_fit_but_only_relevant_ones_count_as_used(memories):
    arrow, postgres = memories.add("use arrow functions"), memories.add("the database is Postgres")
    before = memories.path("project").read_bytes()
    built = MemoryPromptBuilder(memories).build("which database do we have?", 2_000)
    assert len(built.sent) == 2
    assert (standing(memories, arrow).uses, standing(memories, postgres).uses) == (0, 1)
    assert memories.path("project").read_bytes() == before


def test_a_preview_counts_as_no_use(memories):
    change = memories.add("the database is Postgres")
    MemoryPromptBuilder(memories, preview=True).build("which database?", 2_000)
    assert standing(memories, change).uses == 0


def test_a_new_memory_travels_with_the_question_until_a_correction_rebuilds_the_prefix(memories):
    memories.add("indent with tabs")
    builder = MemoryPromptBuilder(memories)
    first = builder.build("one", 2_000)
    memories.add("answer in French")
    second = builder.build("two", 2_000, told=first.topics)
    assert ("tabs" in whole(second), "French" in second.reminder) == (False, True)
    memories.add("indent with spaces")
    assert builder.build("three", 2_000, told=first.topics | second.topics).is_outdated
    third = builder.build("three", 2_000)
    assert "tabs" not in whole(third)
    assert "French" in third.memories


def test_over_the_budget_pins_and_relevant_ones_go_and_the_user_is_told_once(memories):
    memories.pin(memories.add("the mascot is a heron").memory.id)
    crowd(memories)
    builder = MemoryPromptBuilder(memories)
    built = builder.build("where does team 41 sit?", 600)
    assert count_tokens(whole(built)) <= 600
    assert "heron" in built.memories
    assert "team 41 sits" in built.reminder
    assert "did not fit" in built.notices[0]
    again = builder.build("and team 7?", 600)
    assert (again.memories, again.notices) == (built.memories, ())


@pytest.mark.parametrize(
    ("old", "new"),
    [("indent with tabs", "indent with spaces"), ("the CI is Jenkins", "the CI is Buildkite")],
)
def test_with_the_budget_full_a_correction_is_sent_and_the_old_one_is_not(memories, repo, old, new):
    crowd(memories)
    memories.add(old)
    builder = MemoryPromptBuilder(memories)
    assert old in whole(builder.build(old, 600))
    memories.add(new)
    for sending in (builder, MemoryPromptBuilder(open_memories(repo))):
        sent = whole(sending.build("write a loop", 600))
        assert (new in sent, old in sent) == (True, False)


def test_the_model_is_told_which_of_a_doubtful_pair_is_newer(repo):
    memories = open_memories(repo, on_conflict="ask")
    memories.add("indent with tabs")
    memories.add("indent with spaces")
    assert "- indent with tabs\n- indent with spaces [newer" in whole(
        MemoryPromptBuilder(memories).build("", 900)
    )


def test_a_small_model_gets_the_preferences_again_after_the_question(memories):
    memories.add("定义函数用箭头函数")
    assert MemoryPromptBuilder(memories).build("sort", 900).reminder == ""
    assert (
        "arrow function"
        in MemoryPromptBuilder(memories).build("sort", 900, small_model=True).reminder
    )


def test_a_weak_model_is_reminded_of_the_preference_for_its_language_only(memories):
    others = ("name Python functions in camelCase", "keep C# functions short", "never use eval")
    for text in (*others, "use arrow functions"):
        memories.add(text)
    built = MemoryPromptBuilder(memories).build("a JavaScript function", 900, weak_model=True)
    assert built.reminder == "Your answer must follow this rule: use arrow functions"


def test_a_preference_for_the_language_keeps_unrelated_ones_out_of_the_reminder(memories):
    for text in ("indent C code with tabs", "write tests with pytest", "base images are alpine"):
        memories.add(text, kind="preference")
    built = MemoryPromptBuilder(memories).build("a C function for max", 900, weak_model=True)
    assert built.reminder.endswith("rule: indent C code with tabs")


def test_memories_are_listed_oldest_first_and_marked_if_they_bear_on_the_request(memories):
    entries = (("never use exec", "2026-02-01"), ("never use eval", "2026-01-01"))
    toml = "".join(f'[[memory]]\ntext = "{text}"\ncreated = {day}\n' for text, day in entries)
    write_memories(memories, "global", toml)
    built = MemoryPromptBuilder(memories).build("is exec safe?", 900)
    assert "- never use eval\n- never use exec" in built.memories
    assert [memory.text for memory in built.sent if memory.relevant] == ["never use exec"]


def test_recall_crosses_languages_without_a_model(memories):
    crowd(memories)
    memories.add("金额字段用整数存")
    assert memories.recall("add a money column", 1)[0].text == "金额字段用整数存"


def test_a_memory_that_contradicts_a_rule_is_withheld_with_the_rules_place(memories, repo):
    write_files(repo, {"AGENTS.md": "# Style\n\n- Be kind. Use **4 spaces** for indentation.\n"})
    change = memories.add("indent with tabs")
    assert "contradicts AGENTS.md:3" in change.describe()
    assert "tabs" not in whole(MemoryPromptBuilder(memories).build("indent this", 900))
    (repo / "AGENTS.md").unlink()
    assert texts(memories) == ["indent with tabs"]


def test_a_relevant_preference_is_repeated_though_another_matches_better(memories):
    for text in ("name SQL tables in the singular", "prefix tables with t_", "be brief"):
        memories.add(text, kind="preference")
    built = MemoryPromptBuilder(memories).build("SQL for a table", 900, weak_model=True)
    assert built.reminder.endswith("rule: name SQL tables in the singular; prefix tables with t_")


def test_of_many_checked_preferences_only_those_on_the_subject_are_repeated(memories):
    for text in ("pages with httpx", "paths with pathlib", "logs with loguru", "tests with pytest"):
        memory = memories.add(f"in Python, handle {text}", kind="preference").memory
        memories.set_check(memory.id, {"language": "python", "pattern": "import other"})

    def reminder(request):
        return MemoryPromptBuilder(memories).build(request, 900, weak_model=True).reminder

    assert reminder("sort a list in Python") == ""
    assert reminder("fetch a page in Python").endswith("rule: in Python, handle pages with httpx")
