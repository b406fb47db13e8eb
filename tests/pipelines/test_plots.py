"""Pictures of one recording, and of long windows."""

import tracemalloc

import numpy as np
import pytest

import sns_fast
from tests.support.signals import load, write_audio

VOLTAGE, CURRENT = load(rate=2000, seconds=1.2)


@pytest.fixture
def lab(tmp_path):
    """A source and its library, in which one recording is kept and two are dropped."""
    write_audio(tmp_path / "lab/fan/1.flac", [VOLTAGE / 400, CURRENT / 10], 2000)
    write_audio(tmp_path / "lab/tv/1.flac", [VOLTAGE / 400, CURRENT / 1000], 2000)
    (tmp_path / "lab/tv/2.flac").write_bytes(b"damaged")
    rows = [f"{name}.flac,{name[:-2]},400,10" for name in ("fan/1", "tv/1", "tv/2")]
    header = "file,label,voltage_scale,current_scale"
    (tmp_path / "lab/manifest.csv").write_text("\n".join([header, *rows]))
    sns_fast.normalize(tmp_path / "lab", tmp_path / "lab.zarr")
    return tmp_path


@pytest.mark.parametrize("data", ["lab.zarr", "lab"])
def test_a_dropped_recording_is_drawn_with_its_reason(lab, data):
    figure = sns_fast.plot(lab / data, recording="tv/1.flac")
    assert "lab/tv/1.flac (tv)\ndropped as no load" in figure.get_suptitle()
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx(VOLTAGE, abs=1e-3)
    assert figure.axes[2].lines[0].get_ydata() == pytest.approx(CURRENT / 100, abs=1e-5)


@pytest.mark.parametrize("data", ["lab.zarr", "lab"])
def test_a_kept_recording_is_drawn_with_its_signature(lab, data):
    figure = sns_fast.plot(lab / data, recording="FAN\\1.flac")
    signature = sns_fast.open_library(lab / "lab.zarr")[0]
    assert np.array_equal(figure.axes[4].lines[0].get_ydata(), signature)


def test_a_name_needs_no_suffix_and_a_source_alone_gets_advice(lab, cli):
    assert "lab/fan/1.flac" in sns_fast.plot(lab / "lab.zarr", recording="fan/1").get_suptitle()
    assert "--recording NAME" in cli("plot", "lab/fan/1.flac", status=1)
    assert "`normalize` them first" in cli("audit", "lab", status=1)


def test_a_source_that_has_moved_or_changed(lab, cli):
    (lab / "lab").rename(lab / "moved")
    assert len(sns_fast.plot(lab / "lab.zarr", recording="fan/1.flac").axes) == 2
    asked = ("plot", "lab.zarr", "--recording", "tv/1.flac")
    assert "--source" in cli(*asked, status=1)
    assert cli(*asked, "--source", "moved") == "lab-tv_1.png\n"
    write_audio(lab / "moved/tv/1.flac", [VOLTAGE / 400, CURRENT / 20], 2000)
    assert "not as it was" in cli(*asked, "--source", "moved", status=1)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("1.flac", "2 recordings are named '1.flac'"),
        ("fan/1.wav", "did you mean 'fan/1.flac'"),
        ("2.flac", "nothing to draw: truncated or not audio"),
    ],
)
def test_a_recording_that_cannot_be_drawn(lab, name, cause):
    with pytest.raises(sns_fast.SnsError, match=cause):
        sns_fast.plot(lab / "lab.zarr", recording=name)


def test_a_long_window_takes_a_few_times_its_own_memory_and_keeps_its_peaks(library):
    config = {"mix": {"window": 600, "loads": [6], "empty": 0}}
    dataset = sns_fast.plan(library, config=config, examples=1)
    mixture = dataset["train"][0].current
    tracemalloc.start()
    figure = sns_fast.plot(dataset)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6 * mixture.nbytes
    drawn = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert (drawn.min(), drawn.max()) == (mixture.min(), mixture.max())
    assert len(drawn) < 5000
