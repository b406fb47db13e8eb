import csv
import io
import shutil
import subprocess
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sns_fast.reports.markup import markdown_text, to_csv, to_latex, to_markdown
from sns_fast.reports.tables import Column, Table

NAMES = ["[a]", "*b", r"\input{c}", "50% & #1_$x^2~", '<"d"|`>', "é--ß中ąÐ😀", "=1+1", "a\n\nb"]
TABLE = Table(NAMES[2], [Column(NAMES[3]), Column("F1")], [[n, -0.5] for n in NAMES], NAMES)
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@given(st.lists(st.sampled_from([*"\\`*_[]()<>|&#!~-+=.:1a ", "amp;", "1. ", "http://"])))
def test_any_text_stays_text_in_markdown(pieces):
    text = "".join(pieces) + "z"
    opening, inline, _ = MARKDOWN.parse(markdown_text(text))
    assert opening.type == "paragraph_open"
    assert [(part.type, part.content) for part in inline.children] == [
        ("text", " ".join(text.split()))
    ]


def test_a_markdown_table_keeps_its_cells():
    tokens = MARKDOWN.parse(to_markdown(TABLE))
    cells = [after.children for one, after in pairwise(tokens) if one.type == "td_open"]
    assert [cell.content for (cell,) in cells[::2]] == [*NAMES[:-1], "a b"]
    assert markdown_text("washing_machine -0.5") == "washing_machine -0.5"


def test_no_cell_of_a_csv_is_a_formula():
    _, *rows = csv.reader(io.StringIO(to_csv(TABLE), newline=""))
    assert rows == [["'=1+1" if name == "=1+1" else name, "-0.5"] for name in NAMES]


def test_latex_takes_no_name_for_a_command():
    latex = to_latex(TABLE)
    assert r"\textbackslash{}input\{c\} & -0.500 \\" in latex
    assert r"50\% \& \#1\_\$x\textasciicircum{}2\textasciitilde{} & F1 \\" in latex
    assert r"\'{e}-{}-\ss{}" in latex


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="pdflatex is not installed")
def test_the_latex_compiles_with_no_package(tmp_path):
    page = rf"\documentclass{{article}}\begin{{document}}{to_latex(TABLE)}\end{{document}}"
    (tmp_path / "page.tex").write_text(page, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-no-shell-escape", "page.tex"]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
