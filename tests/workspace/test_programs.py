import os

from codemate.workspace.programs import find_program


def test_a_program_in_the_current_folder_is_never_found(tmp_path, monkeypatch):
    program = tmp_path / ("tool.exe" if os.name == "nt" else "tool")
    program.touch(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join(["", "."]))
    assert find_program("tool") is None
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_program("tool") == str(program)
