"""Labels and file names with accents, under locales that lack them."""

import os
import sys

import numpy as np
import pytest

import sns_fast
from tests.support.processes import start
from tests.support.signals import load

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def output_of(line, folder, environment):
    with start(*line.split(), cwd=folder, env=os.environ | environment, text=False) as process:
        output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere file names are always Unicode")
def test_an_ascii_locale_changes_nothing(tmp_path):
    (tmp_path / "données").mkdir()
    np.save(tmp_path / "données/é.npy", np.array(load()))
    manifest = "file,label,sample_rate\né.npy,cafetière,10000\n"
    (tmp_path / "données/manifest.csv").write_text(manifest, "utf-8")
    assert "cafetière".encode() in output_of("normalize données --out été", tmp_path, ASCII)
    (outcome,) = sns_fast.open_library(tmp_path / "été").recordings
    assert (outcome.source, outcome.file, outcome.label) == ("données", "é.npy", "cafetière")
    picture = output_of("plot été --label cafetière", tmp_path, ASCII).decode().strip()
    assert picture == "été-cafetière.png"
    assert (tmp_path / picture).is_file()


@pytest.mark.parametrize(
    ("encoding", "shown"), [("ascii", rb"th\xe9_\u8336"), ("cp1252", b"th\xe9_\\u8336")]
)
def test_letters_that_the_terminal_lacks_are_escaped(tmp_path, encoding, shown):
    sns_fast.normalize(sns_fast.Recording(*load(), 10_000, "thé 茶"), tmp_path / "library")
    assert shown in output_of("info library", tmp_path, {"PYTHONIOENCODING": encoding})
