"""Puts the built-in tools together. Loaded late, because they import parsers."""

from codemate.memory.book import MemoryBook
from codemate.retrieval.index import Index
from codemate.tools.editing.editor import Editor
from codemate.tools.function import function_tool
from codemate.tools.reading import Reader
from codemate.tools.remembering import Rememberer
from codemate.tools.searching import Searcher
from codemate.tools.shell.runner import Runner
from codemate.tools.tool import Tool


def built_in_tools(runner: Runner, index: Index, memories: MemoryBook) -> list[Tool]:
    project, gate, checkpoints = runner.project, runner.gate, runner.checkpoints
    searcher = Searcher(project, gate, index)
    reader = Reader(project, gate, checkpoints)
    editor = Editor(project, gate, checkpoints, runner.after_edit)
    return [
        function_tool(searcher.search_code, read_only=True),
        function_tool(searcher.grep, read_only=True),
        function_tool(searcher.list_files, read_only=True),
        function_tool(reader.read_file, read_only=True),
        function_tool(editor.edit_file),
        function_tool(editor.write_file),
        function_tool(runner.run_shell),
        function_tool(runner.read_output),
        function_tool(runner.stop_command),
        function_tool(Rememberer(memories, gate).remember),
    ]
