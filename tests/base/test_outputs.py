"""No command replaces an input, or a file that it did not write."""

import errno
import os
from pathlib import Path

import pytest

from sns_fast import SnsError
from sns_fast.base.outputs import Output


@pytest.fixture(params=["attributes", "no attributes"])
def home(request, tmp_path, monkeypatch):
    """An input folder in the working directory, on either kind of file system."""

    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if request.param == "no attributes":
        monkeypatch.setattr(os, "setxattr", unsupported, raising=False)
    monkeypatch.chdir(tmp_path)
    Path("home/2024").mkdir(parents=True)
    Path("home/2024/house.csv").write_text("readings")
    return Path("home")


def test_only_a_commands_own_unchanged_output_is_replaced_unasked(home):
    out = Path("new/out.csv")
    for text in (b"first", b"second"):
        Output(out, "predict", inputs=[home, None, [1.0]]).write(text)
        assert out.read_bytes() == text
    with pytest.raises(SnsError, match=r"new/out\.csv: exists.*--overwrite"):
        Output(out, "export")
    out.write_bytes(b"edited")
    with pytest.raises(SnsError, match="--overwrite"):
        Output(out, "predict", looks_ours=lambda _: True)
    Output(out, "predict", overwrite=True).write(b"third")
    Output(out, "predict").write(b"fourth")
    assert out.read_bytes() == b"fourth"


@pytest.mark.parametrize("source", ["home", "home/2024/house.csv", "to_home", "links"])
@pytest.mark.parametrize(
    "out",
    [
        "home/2024/house.csv",
        "./home/../home//2024/house.csv",
        "to_home/2024/house.csv",
        "soft.csv",
        "hard.csv",
        "absent/../home/2024/house.csv",
    ],
)
def test_an_input_is_never_replaced(home, source, out):
    Path("to_home").symlink_to("home")
    Path("soft.csv").symlink_to("home/2024/house.csv")
    Path("hard.csv").hardlink_to("home/2024/house.csv")
    Path("links").mkdir()
    Path("links/loop").symlink_to(".")
    Path("links/year").symlink_to("../home/2024")
    with pytest.raises(SnsError, match=r"the input.*never replaced"):
        Output(out, "predict", inputs=[source], overwrite=True)


def test_an_earlier_output_that_is_now_an_input_is_never_replaced(home):
    Output("results/a.csv", "predict", inputs=[home]).write(b"a")
    for source in ("results", "results/a.csv"):
        with pytest.raises(SnsError, match="never replaced"):
            Output("results/a.csv", "predict", inputs=[source], overwrite=True)


def test_a_result_beside_its_input_can_be_made_again(home):
    for text in (b"first", b"second"):
        Output(home / "plot.png", "plot", inputs=[home]).write(text)
    assert (home / "plot.png").read_bytes() == b"second"


def test_a_file_that_appears_during_the_work_is_kept(home):
    output = Output("out.csv", "predict")
    Path("out.csv").write_text("someone's")
    with pytest.raises(SnsError, match="--overwrite"):
        output.write(b"ours")
    assert Path("out.csv").read_text() == "someone's"


@pytest.mark.parametrize("out", ["old.csv", "new/folder/out.csv"])
def test_a_failure_leaves_everything_as_it_was(home, out):
    def fail():
        with Output(out, "predict").replacing() as temporary:
            temporary.write_text("half")
            raise SnsError(f"{temporary}: the disk is full")

    Output("old.csv", "predict").write(b"old")
    before = sorted(Path().rglob("*"))
    with pytest.raises(SnsError, match=f"^{out}: the disk is full"):
        fail()
    assert (sorted(Path().rglob("*")), Path("old.csv").read_text()) == (before, "old")


def test_a_link_is_followed_and_a_private_file_stays_private(home):
    Output("real.csv", "predict").write(b"first")
    Path("real.csv").chmod(0o600)
    Path("link.csv").symlink_to("real.csv")
    Output("link.csv", "predict").write(b"second")
    assert Path("link.csv").is_symlink()
    assert (Path("real.csv").read_text(), Path("real.csv").stat().st_mode & 0o77) == ("second", 0)


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("home", "not a file"),
        ("home/2024/house.csv/a.png", "not a folder"),
        ("s3://b/a.png", "local"),
    ],
)
def test_a_place_that_cannot_hold_a_file_is_refused_before_the_work(home, out, cause):
    with pytest.raises(SnsError, match=cause):
        Output(out, "plot", overwrite=True)
