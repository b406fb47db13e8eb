"""Doing a tutorial from top to bottom, as its reader would."""

import base64
import re
import runpy
from pathlib import Path

from click.testing import CliRunner

import sns_cli.main
import sns_cli.models
from tests.support.manual import ROOT, brief, commands

PROGRAMS = {"sns-fast": sns_cli.main.main, "models": sns_cli.models.main}
# These pictures lie within a report: its file, and the description that the picture has there.
# Every other picture is a file that a command writes under the same name.
_IN_REPORTS = {
    "sums.png": ("audit.html", "Measured mixtures and sums of singles"),
    "f1-by-label.png": ("together.html", "F1 by label"),
    "learning.png": ("my-run/report.html", "Learning curves"),
    "f1-by-loads.png": ("my-run/report.html", "F1 by the number of loads"),
    "days.png": ("energy.html", "The energy of each appliance and day"),
    "one-day.png": ("energy.html", "The day on which the appliances used most"),
}


def do_tutorial(page, *, briefly):
    """Save the page's files in the working folder, and run its commands there.

    A block of code is a file if it has a title. Yields each command with what it printed.
    """
    text = (ROOT / page).read_text("utf-8")
    for name, contents in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', text, re.DOTALL):
        Path(name).write_text(contents)

    for command in commands(page, programs=["python", *PROGRAMS]):
        if command[0] == "python":
            runpy.run_path(command[1], run_name="__main__")
            continue
        program, *arguments = brief(command, Path.cwd()) if briefly else command
        result = CliRunner().invoke(PROGRAMS[program], arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        yield command, result.stdout


def pictures_of(page):
    """The PNG data of each picture on the page, from what the tutorial left in this folder."""
    names = re.findall(r"\]\(\.\./pictures/(.+?)\)", (ROOT / page).read_text("utf-8"))
    return {name: _read_picture(name) for name in names}


def _read_picture(name):
    if name not in _IN_REPORTS:
        return Path(name).read_bytes()
    report, description = _IN_REPORTS[name]
    pattern = rf'<img alt="{description}[^"]*" src="data:image/png;base64,([^"]+)"'
    (data,) = re.findall(pattern, Path(report).read_text("utf-8"))
    return base64.b64decode(data)
