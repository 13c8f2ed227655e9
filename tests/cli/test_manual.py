"""The sessions in the manual's page on the command line print what it shows."""

import doctest
import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from adamant_ml.cli import main


def test_the_sessions_print_what_the_page_shows(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text()
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"this `(\S+)`:\s+```csv\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(content)
    sessions = re.findall(r"^\$ adamant-ml (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert sessions
    for words, shown in sessions:
        printed = CliRunner().invoke(main, shlex.split(words)).output
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
