import pytest

from codemate.engine.checks.violations import in_answer, in_files
from codemate.errors import CodemateError
from codemate.memory.check import read_check, syntax_tree
from codemate.memory.record import Memory
from codemate.runtime.resources import data_table
from codemate.workspace.markdown import fenced_blocks

UTCNOW = {"language": "python", "pattern": "$X.utcnow()"}
FAR = {"kind": "call", "stopBy": "end"}
OLD = "def old():\n    return datetime.utcnow()\n"


def checks(table):
    return [(Memory("1", "a memory"), read_check(table))]


def lines(table, before, after, path="a.py"):
    found = in_files(checks(table), {path: (before.encode(), after.encode())})
    return [one.line for one in found]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (OLD + "x = 1\n", []),
        (OLD + "# datetime.utcnow()\nx = 'datetime.utcnow()'\n", []),
        (OLD.replace("\n", "\r\n"), []),
        ("def old():\n    if x:\n        return datetime.utcnow()\n", []),
        (OLD + "def new():\n    return datetime.utcnow()\n", [4]),
        ("名 = '前'\nx = dt.datetime.utcnow()\n" + OLD, [2]),
    ],
)
def test_only_new_code_is_flagged(after, expected):
    assert lines(UTCNOW, OLD, after) == expected


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("renamed = log(print('total', total))\n", []),
        ("x = log(print('total', amount))  # Why.\n", []),
        ('x = log(\n    print("total", total),\n)\n', []),
        ("y = log(print('total', total))\nz = print('total', total)\n", [2]),
        ("print(request.headers)\n", [1]),
    ],
)
def test_an_old_match_stays_old_when_its_line_is_touched_up(after, expected):
    check = {"language": "python", "pattern": "print($$$)"}
    assert lines(check, "x = log(print('total', total))\n", after) == expected


def test_code_that_moved_to_another_file_is_old():
    files = {"a.py": (OLD.encode(), b""), "b.py": (b"", OLD.encode())}
    assert in_files(checks(UTCNOW), files) == []


def test_a_match_stays_old_when_its_file_is_renamed_and_its_line_touched_up():
    touched = OLD.replace("return", "yield").encode()
    assert in_files(checks(UTCNOW), {"a.py": (OLD.encode(), b""), "b.py": (b"", touched)}) == []
    mended = {"a.py": (OLD.encode(), b"x = 1"), "b.py": (b"", touched)}
    assert [one.path for one in in_files(checks(UTCNOW), mended)] == ["b.py"]


@pytest.mark.parametrize("folder", ["env/lib/python3.12/site-packages", "web/node_modules/gyp"])
def test_an_installed_package_is_not_new_code(folder):
    assert lines(UTCNOW, "", OLD, f"{folder}/a.py") == []


@pytest.mark.parametrize("pattern", ["except: $$$", "except:\n    pass"])
def test_a_clause_is_a_pattern(pattern):
    code = "try:\n    f()\nexcept OSError:\n    pass\nexcept:\n    pass\n"
    assert lines({"language": "python", "pattern": pattern}, "", code) == [5]


def test_a_match_over_several_lines_counts_only_if_the_new_line_made_it():
    named = {"language": "js", "rule": {"kind": "function_declaration"}}
    assert lines(named, "function f() {\n}\n", "function f() {\n  g()\n}\n", "a.js") == []
    shell = {"language": "python", "pattern": "run($A, shell=True)"}
    assert lines(shell, "run(\n  a,\n)\n", "run(\n  a,\n  shell=True\n)\n") == [1]


@pytest.mark.parametrize(
    ("table", "path", "code"),
    [
        ({"language": "Go", "pattern": "fmt.Println($$$)"}, "a.go", "func f() { fmt.Println(a) }"),
        ({"language": "c", "pattern": "gets($A)"}, "a.c", "void f() { gets(a); }"),
        ({"language": "go", "pattern": "ioutil.$F"}, "a.go", "func f() { ioutil.ReadAll(r) }"),
        ({"language": "go", "pattern": "interface{}"}, "a.go", "var a map[string]interface{}"),
        (
            {"language": "css", "pattern": "float: $A;"},
            "a.css",
            "p { float: left }\nfloat:hover {}",
        ),
        ({"language": "css", "pattern": "!important"}, "a.css", "p { top: 0 !important; }"),
        ({"language": "ts", "pattern": "any"}, "a.ts", "let a: any[] = []\nlet b = 'any'"),
        ({"language": "ts", "rule": {"pattern": "$A: any"}}, "a.tsx", "const f = (a: any) => 1"),
        ({"language": "py", "pattern": "Optional[$T]"}, "a.py", "def f(a: Optional[int]): ..."),
        ({"language": "py", "pattern": "shell=True"}, "a.py", "run(a, shell=True)\nf(shell=False)"),
        ({"language": "cpp", "pattern": "std::endl"}, "a.h", "void f() { out << std::endl; }"),
        ({"language": ["c", "cpp"], "pattern": "gets($A)"}, "a.h", "void f() { gets(a); }"),
        ({"language": "java", "pattern": "System.exit($A)"}, "A.java", "{ System.exit(1); }"),
        ({"language": "typescript", "pattern": "$A as any"}, "a.tsx", "f(<b>{a as any}</b>)"),
        (
            {"language": ["go", "py"], "rule": {"kind": "comment", "regex": r"\p{Han}"}},
            "a.py",
            "# 注",
        ),
        (UTCNOW | {"constraints": {"X": {"regex": "^dt$"}}}, "a.py", "dt.utcnow()\nmy.utcnow()"),
        (UTCNOW | {"files": ["*.py", "!test_*"]}, "src/a.py", "dt.utcnow()"),
    ],
)
def test_forms_of_a_check(table, path, code):
    assert lines(table, "", code, path) == [1]
    assert lines(table, "", code, "test_a.rb") == []


@pytest.mark.parametrize(("path", "code"), [("a.py", "# 注"), ("a.rs", "// 注"), ("a.go", "// 注")])
def test_each_language_takes_its_own_choices(path, code):
    rule = {"any": [{"kind": "comment"}, {"kind": "line_comment"}], "regex": r"\p{Han}"}
    assert lines({"language": ["python", "rust", "go"], "rule": rule}, "", code, path) == [1]


def test_files_narrow_a_check():
    assert lines(UTCNOW | {"files": ["*.py", "!test_*"]}, "", OLD, "src/test_a.py") == []


def test_an_answer_is_checked_in_its_code_blocks_but_not_where_it_quotes():
    answer = "Not dt.utcnow():\n\n```py\nx = dt.utcnow()\n    return datetime.utcnow()\n```\n"
    shown = ["2|     return datetime.utcnow()"]
    assert [one.line for one in in_answer(checks(UTCNOW), fenced_blocks(answer), shown)] == [4]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("print($A)", "not a table"),
        ({"pattern": "x"}, "no language"),
        ({"language": "cobol", "pattern": "x"}, "no language cobol"),
        ({"language": "python"}, "a pattern or a rule"),
        ({"language": "python", "patern": "x"}, "Did you mean pattern"),
        ({"language": "python", "pattern": "def ("}, "not a whole"),
        ({"language": "rust", "rule": {"any": [{"pattern": ".unwrap()"}]}}, "not a whole"),
        ({"language": "python", "pattern": 3}, "refuses"),
        ({"language": "python", "rule": {"kind": "nope"}}, "`nope` is invalid"),
        ({"language": "python", "rule": {"regex": "("}}, "unclosed group"),
        ({"language": "python", "rule": {"has": FAR | {"has": FAR | {"has": FAR}}}}, "minutes"),
        (UTCNOW | {"bad": ["utcnow()"]}, "misses its bad example"),
        (UTCNOW | {"good": ["arrow.utcnow()"]}, "flags its good example"),
    ],
)
def test_a_wrong_check_says_what_is_wrong(table, cause, capfd):
    with pytest.raises(CodemateError, match=cause):
        read_check(table)
    assert capfd.readouterr().err == ""


def test_ast_grep_knows_each_listed_language():
    for language in data_table("codemate.memory", "check_languages.toml")["names"]:
        assert syntax_tree("x", language).text() == "x"
