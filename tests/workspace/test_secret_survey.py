import os

from codemate.workspace.secret_survey import learn_secrets
from codemate.workspace.secrets import mask
from tests.support.repos import write_files


def test_a_settings_file_that_is_added_to_an_old_folder_is_surveyed_too(tmp_path):
    write_files(tmp_path, {"conf/a.yml": "name: shop\n"})
    os.utime(tmp_path / "conf", (1, 1))
    learn_secrets(tmp_path)
    assert "Plover" in mask("login('Plover_2024x')", "a.py")
    write_files(tmp_path, {"conf/b.yml": "password: Plover_2024x\n"})
    learn_secrets(tmp_path)
    assert "Plover" not in mask("login('Plover_2024x')", "a.py")
