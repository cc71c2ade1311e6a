import pytest

from codemate.engine.context.retrieve import select_code
from codemate.retrieval import questions
from codemate.retrieval.flow.syntax import code_lines, signature_length
from codemate.retrieval.packing import cost

# In each, `convert` calls `read_pages` and then `Writer.emit`, which calls `flush_all`.
PROGRAMS = {
    "python": {
        "app/z.py": "def convert(path):\n    pages = read_pages(path)\n    Writer().emit(pages)\n",
        "app/m.py": "def read_pages(path):\n    return open(path)\n",
        "app/a.py": "def flush_all():\n    sync()\n\n\nclass Writer:\n"
        "    def emit(self, pages):\n        flush_all()\n\n\ndef idle():\n    sleep()\n",
    },
    "typescript": {
        "app/z.ts": "export const convert = (w: Writer) => {\n  read_pages();\n  w.emit();\n};\n",
        "app/m.ts": "export function read_pages() {\n  return open();\n}\n",
        "app/a.ts": "function flush_all() {\n  sync();\n}\n"
        "export class Writer {\n  emit() {\n    flush_all();\n  }\n}\n",
    },
    "go": {
        "app/z.go": "func convert(w *Writer) {\n\tread_pages()\n\tw.emit()\n}\n",
        "app/m.go": "func read_pages() {\n\topen()\n}\n",
        "app/a.go": "func flush_all() {\n\tsync()\n}\n\n"
        "func (w *Writer) emit() {\n\tflush_all()\n}\n",
    },
    "java": {
        "app/Z.java": "class Z {\n  void convert(Writer w) {\n"
        "    M.read_pages();\n    w.emit();\n  }\n}\n",
        "app/M.java": "class M {\n  static void read_pages() {\n    open();\n  }\n}\n",
        "app/Writer.java": "class Writer {\n  void flush_all() {\n    sync();\n  }\n"
        "  void emit() {\n    flush_all();\n  }\n}\n",
    },
    "rust": {
        "app/z.rs": "cfg_rt! {\n  fn convert(w: &Writer) {\n"
        "    m::read_pages();\n    w.emit();\n  }\n}\n",
        "app/m.rs": "pub fn read_pages() {\n    open();\n}\n",
        "app/a.rs": "fn flush_all() {\n    sync();\n}\n"
        "impl Writer {\n    fn emit(&self) {\n        flush_all();\n    }\n}\n",
    },
}
PIPELINE = {
    "README.md": "# Papyrus\n\nConverts scans.\n\n## Install\n\npip install papyrus\n\n"
    "## How it works\n\nLayout is detected, then text is recognised.\n",
    "papyrus/converter.py": "class ScanConverter:\n"
    "    def build_document(self, scan):\n"
    "        layout = self.resolve(LayoutBuilder)\n"
    "        return recognise_text(layout(scan))\n\n"
    "    def __call__(self, scan):\n"
    "        return self.build_document(scan)\n",
    "papyrus/layout.py": "class LayoutBuilder:\n"
    "    def __call__(self, page):\n        return boxes(page)\n",
    "papyrus/text.py": "def recognise_text(layout):\n    return glyphs(layout)\n",
    "papyrus/retry.py": "def retry():\n    # A new flow through here.\n    wait()\n",
    "examples/demo.py": "def main():\n    print('how a scan flows through the architecture')\n",
}


def names(retrieved):
    """Of the steps, in the order of the tree."""
    rows = retrieved.outline.partition("lines left out.\n")[2].splitlines()
    return [row.strip().rpartition(".")[2] for row in rows]


@pytest.mark.parametrize("language", PROGRAMS)
def test_the_calls_from_a_named_function_are_sent_in_the_order_that_they_run(index_of, language):
    index = index_of(PROGRAMS[language])
    for question in (
        "What happens when `convert` runs?",
        "`convert` 的调用链",
        "convert() の流れは？",
    ):
        sent = select_code(index, question, 9_000)
        assert names(sent)[:4] == ["convert", "read_pages", "emit", "flush_all"]
        assert [one.symbol.rpartition(".")[2] for one in sent.passages] == names(sent)[:3]
        assert "sync()" in sent.passages[2].text


def test_a_newcomer_gets_the_readmes_account_and_then_the_path_from_the_entry_point(index_of):
    question = (
        "I'm new here. Give me an overview of the architecture and how a scan flows through it"
    )
    retrieved = select_code(index_of(PIPELINE), question, 9_000)
    assert [one.symbol for one in retrieved.passages[:4]] == [
        "How it works",
        "ScanConverter.__call__",
        "LayoutBuilder.__call__",
        "recognise_text",
    ]
    assert "ScanConverter.__call__\n ScanConverter.build_document\n  Layout" in retrieved.outline


def test_a_flow_starts_at_the_installed_command_and_leaves_out_its_siblings(index_of):
    files = {
        "pyproject.toml": '[project.scripts]\npapyrus = "papyrus.cli:convert_one"\n',
        "papyrus/cli.py": "def convert_one(path, kind):\n    pages = PdfReader()(path)\n"
        "    if kind:\n        writer = JsonWriter\n    else:\n        writer = TextWriter\n",
        "papyrus/web.py": "def convert_pdf_upload(path):\n    return PdfReader()(path)\n",
        "papyrus/defaults.py": "WRITER = TextWriter\n",
        **{
            f"papyrus/{name.lower()}.py": f"class {name}:\n"
            "    def __call__(self, pdf):\n        return convert(pdf)\n"
            for name in ("PdfReader", "SlideReader")
        },
        **{
            f"papyrus/{name.lower()}.py": f"class {name}:\n    def __call__(self):\n        put()\n"
            for name in ("JsonWriter", "TextWriter")
        },
    }
    outline = select_code(index_of(files), "Walk me through converting a PDF", 9_000).outline
    steps = outline.partition("lines left out.\n")[2].splitlines()
    assert steps[:3] == ["convert_one", " PdfReader.__call__", " TextWriter.__call__"]
    assert not {"convert_pdf_upload", "SlideReader.__call__"} & set(steps)


def callables(*kinds):
    return {
        f"{kind.lower()}.py": f"class {kind}:\n    def __call__(self, page):\n        go(page)\n"
        for kind in kinds
    }


def test_a_type_is_a_step_where_it_is_run_and_not_where_it_is_handed_on(index_of):
    files = callables("LineBuilder", "LayoutBuilder") | {
        "z.py": "def convert(page):\n    lines = resolve(LineBuilder)\n"
        "    layout = resolve(LayoutBuilder)\n    build_page(page, layout, lines)\n",
        "page.py": "def build_page(page, layout_builder, line_builder):\n"
        "    layout_builder(page)\n    line_builder(page)\n",
    }
    outline = select_code(index_of(files), "Trace `convert`", 9_000).outline
    assert outline.endswith(" build_page\n  LayoutBuilder.__call__\n  LineBuilder.__call__")


def test_of_types_alike_the_one_that_most_files_use_is_the_way_in(index_of):
    files = callables("PdfConverter", "FormConverter") | {
        "go.py": "def go(page):\n    draw(page)\n",
        "defaults.py": "CONVERTER = PdfConverter\n",
    }
    files["formconverter.py"] += "        draw(page)\n" * 15
    outline = select_code(index_of(files), "How does a page flow through?", 9_000).outline
    assert "PdfConverter.__call__" in outline
    assert "FormConverter.__call__" not in outline


def test_a_test_client_is_no_way_in_unless_it_is_asked_about(index_of):
    body = "    handle_request(request)\n" * 15
    index = index_of(
        {
            "web/server.py": "def handle_request(request):\n    answer(request)\n",
            "web/testing.py": f"def send_request(request):\n{body}",
        }
    )
    assert names(select_code(index, "How does a request flow?", 9_000)) == ["handle_request"]
    assert "send_request" in names(select_code(index, "How does a test request flow?", 9_000))


def test_a_setting_is_no_step(index_of):
    setting = "batch_size: Annotated[\n    int,\n    'Pages at once.',\n] = 4\n\n\n"
    files = {"z.py": f"{setting}def convert(page):\n    return go(page, batch_size)\n"}
    assert names(select_code(index_of(files), "Trace `convert`", 9_000)) == ["convert"]


def test_a_mechanism_is_followed_only_through_the_file_that_was_found(index_of):
    body = "    scan.build(document)\n" * 15
    stray = {"papyrus/slides.py": f"def handle_scan_document(scan):\n{body}"}
    question = "how does the scan converter build a document?"
    steps = names(select_code(index_of(PIPELINE | stray), question, 9_000))
    assert "build_document" in steps
    assert "handle_scan_document" not in steps


def test_a_table_of_handlers_does_not_flood_a_path(index_of):
    kinds = [f"Filter{n}" for n in range(30)]
    rows = "".join(f"    {kind},\n" for kind in kinds)
    files = {
        "z.py": f"ALL_KINDS = (\n{rows})\n\ndef convert():\n    ALL_KINDS\n    save_all()\n",
        "save.py": "def save_all():\n    flush_all()\n\n\ndef flush_all():\n    sync()\n",
        **{f"{one}.py": f"class {one}:\n    def __call__(self):\n        go()\n" for one in kinds},
    }
    assert "flush_all" in names(select_code(index_of(files), "Trace `convert`", 1_000))


def test_when_the_model_says_place_no_path_is_followed(index_of):
    question, reply = "how is paper digitised?", "PLACE ScanConverter build_document"
    sent = select_code(index_of(PIPELINE), question, 9_000, reply)
    assert (sent.passages[0].path, names(sent)) == ("papyrus/converter.py", [])


def test_a_long_function_goes_as_its_skeleton_in_exact_lines_within_the_budget(index_of):
    sums = "".join(f"    total_{n} = first_amount + second_amount * {n}\n" for n in range(60))
    text = (
        f'def convert(path):\n    """Doc."""\n{sums}    if path:\n        read_pages(path)\n{sums}'
    )
    files = PROGRAMS["python"] | {"app/z.py": text}
    passages = select_code(index_of(files), "Trace `convert`", 1_500).passages
    sent = "\n".join(one.text for one in passages)
    assert "def convert(path):" in sent and "    if path:\n        read_pages(path)" in sent
    assert "total_30" not in sent and "return open(path)" in sent
    assert sum(map(cost, passages)) <= 1_500
    assert len(passages[0].gaps) == 1
    assert "\n…\n" in passages[0].numbered()
    for one in (run for passage in passages for run in passage.runs()):
        assert (
            one.text.split("\n") == files[one.path].split("\n")[one.start_line - 1 : one.end_line]
        )


def test_a_passage_brings_the_signatures_of_what_it_calls(index_of):
    files = {
        "pay.py": "def refund(order):\n    return book_entry(order, 1)\n",
        **{f"other{n}.py": f"def refund_{n}():\n    return refund\n" for n in range(3)},
        "books.py": "def book_entry(\n    item,\n    sign,\n):\n    return item * sign\n",
    }
    sent = select_code(index_of(files), "refund", 9_000)
    assert sent.passages[0].symbol == "refund"
    assert sent.outline.endswith("books.py: def book_entry( item, sign, ):")


def test_the_section_of_the_docs_that_matches_goes_after_the_code(index_of):
    index = index_of(
        {
            "claude.py": "class ClaudeService:\n    claude_key = ''\n",
            **{f"claude{n}.py": f"def claude_service_{n}():\n    pass\n" for n in range(4)},
            "cart.py": "def add_to_cart(item):\n    pass\n",
            "README.md": "# Install\n\nUse pip.\n\n# Services\n\nPass `--service ClaudeService`.\n",
        }
    )
    sent = select_code(index, "how do I use the ClaudeService?", 9_000).passages
    assert (sent[0].path, sent[-1].symbol) == ("claude.py", "Services")
    assert [one.path for one in select_code(index, "add_to_cart", 9_000).passages] == ["cart.py"]


def test_a_question_about_flow_in_a_project_without_functions_gets_passages(index_of):
    index = index_of({"notes.txt": "An order is paid, then shipped.\n"})
    assert [one.path for one in select_code(index, "order lifecycle", 9_000).passages] == [
        "notes.txt"
    ]


def test_names_in_comments_and_strings_are_not_code():
    assert code_lines(['a("b()")  # c()', '"""d()', '"""', "e()"], "py") == [
        'a("")  ',
        "",
        "",
        "e()",
    ]
    assert code_lines(["fn a<'x>(b: &'x str) { /* c()", "*/ d() } // e()"], "rs") == [
        "fn a<'x>(b: &'x str) { ",
        " d() } ",
    ]


@pytest.mark.parametrize(
    "question",
    [
        "where is the workflow file?",
        "fix the stack trace",
        "Crash\n" + "what happens: it dies. " * 40,
    ],
)
def test_other_questions_are_not_taken_to_be_about_flow(question):
    assert not questions.wants_flow(question)


@pytest.mark.parametrize(
    ("suffix", "line"),
    [("ts", "use(`${base}/*`, guard); mount(app);"), ("go", "use(`/static/*path`); mount(app)")],
)
def test_a_backtick_string_opens_no_comment(suffix, line):
    code = code_lines([line, "listen(app)", "/* gone */"], suffix)
    assert ("mount(app)" in code[0], code[1:]) == (True, ["listen(app)", ""])


def test_a_long_string_is_code_unless_it_is_a_docstring():
    lines = ["def save():", '    """Saves."""', '    run("""', "    INSERT", '    """)']
    assert [bool(line.strip()) for line in code_lines(lines, "py")] == [1, 0, 1, 1, 1]


def test_a_signature_goes_on_to_its_name():
    assert signature_length(["static int", "read_block(int a)", "{"], "read_block") == 2


@pytest.mark.parametrize(
    ("question", "is_flow"),
    [
        ("Guide me through the checkout", True),
        ("X を呼ぶとどうなりますか？", True),
        ("X 是怎么被调用的？", True),
        ("where is the OAuth device flow token stored?", False),
        ("how do I convert from bytes to str here?", False),
        ("tests for the login flow", False),
    ],
)
def test_naming_a_flow_is_not_asking_about_one(question, is_flow):
    assert questions.wants_flow(question) == is_flow


@pytest.mark.parametrize("subject", ["Pipeline", "src/pipeline/chain.py"])
def test_a_name_that_is_also_an_ordinary_word_stays_in_the_subject(subject):
    assert questions.subject_of(f"Walk me through {subject}").split() == ["me", "through", subject]


@pytest.mark.parametrize("question", ["convert 解析文档的流程是什么？", "convert 的调用链是什么？"])
def test_the_path_holds_only_what_bears_on_the_named_function(index_of, question):
    index = index_of(PROGRAMS["python"] | {"app/other.py": "def run():\n    tick()\n"})
    sent = select_code(index, question, 60_000)
    assert names(sent) == ["convert", "read_pages", "emit", "flush_all"]
