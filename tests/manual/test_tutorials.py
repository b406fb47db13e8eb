"""Each tutorial can be done in an empty folder, and makes the tables and pictures that it shows."""

import re

import pytest

from tests.support.manual import ROOT, TUTORIALS, blocks
from tests.support.tutorials import do_tutorial, pictures_of


@pytest.mark.parametrize("page", TUTORIALS)
def test_the_tutorial_can_be_done(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = "".join(text for _, text in do_tutorial(page, briefly=True))

    # The figures depend on the budget of training, but the names of the columns do not.
    headers = re.findall(r"^(.*)\n-{10,}$", "".join(blocks(page, "text")), re.MULTILINE)
    columns = {column for header in headers for column in re.split(r"  +", header.strip())}
    assert columns
    assert {column for column in columns if column not in printed} == set()

    pictures = pictures_of(page)
    assert pictures
    assert all(data.startswith(b"\x89PNG") for data in pictures.values())


def test_the_pictures_are_small():
    sizes = {path.name: path.stat().st_size for path in ROOT.glob("docs/pictures/*")}
    assert max(sizes.values()) < 100_000, sizes
