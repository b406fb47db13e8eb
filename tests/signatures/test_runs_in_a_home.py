"""Signatures from the noted runs of devices within a recording of a whole home."""

import numpy as np
import pytest
import soundfile

import sns_fast
from sns_fast.recordings.excerpts import Excerpt
from sns_fast.recordings.manifest import read_manifest
from sns_fast.recordings.mixtures import open_mixtures
from tests.support.signals import mains_angle, watts

RATE = 2000
# Watts, the angle of lag, and the share of a third harmonic.
KETTLE, FAN, FRIDGE, OVEN = (2000, 0, 0), (60, 0.7, 0.1), (120, 0.6, 0.2), (2600, 0, 0)
ALWAYS = ((300, -0.2, 0.5), 0, np.inf)


def home(*runs, seconds=60):
    """Volts and amperes, (samples, 2), of loads that each run from a second until another."""
    angle = mains_angle(rate=RATE, seconds=seconds, frequency=49.97, drift=0.0005)
    time, chance = np.arange(len(angle)) / RATE, np.random.default_rng(0)
    current = 0.2 + chance.normal(0, 0.02, len(angle))
    for (power, lag, third), on, off in (ALWAYS, *runs):
        shape = np.cos(angle - lag) / np.cos(lag) + third * np.cos(3 * angle)
        current += 2 * power / 325 * shape * ((time >= on) & (time < off))
    return np.column_stack([325 * np.cos(angle), current])


@pytest.fixture
def lab(tmp_path):
    """Writes a home and rows of (label, start, end), and gives the manifest."""

    def lab(samples, *rows, suffix="npy", separator=","):
        path, scale = tmp_path / f"home.{suffix}", 400
        if suffix == "npy":
            np.save(path, samples / scale)
        elif suffix == "csv":
            np.savetxt(path, samples / scale, fmt="%.7f", delimiter=",")
        else:
            soundfile.write(path, samples / scale, RATE, subtype="PCM_24")
        header = ("file", "sample_rate", "voltage_scale", "current_scale", "label", "Start", "End")
        lines = [header, *((path.name, RATE, scale, scale, *row) for row in rows)]
        text = "\n".join(separator.join(map(str, line)) for line in lines)
        (tmp_path / "manifest.csv").write_text(text)
        return tmp_path / "manifest.csv"

    return lab


def normalize(manifest):
    return sns_fast.normalize(manifest, workers=1)


def check(library, device, seconds, index=0):
    """The signature lasts so long, and is the device's current in all but its outermost cycles."""
    power, lag, third = device
    angle, cycles = 2 * np.pi * np.arange(80) / 80, library[index].reshape(-1, 80)
    expected = 2 * power / 311 * (np.cos(angle - lag) / np.cos(lag) + third * np.cos(3 * angle))
    assert len(cycles) / 50 == pytest.approx(seconds, abs=0.15)
    assert np.sqrt(np.mean((cycles[2:-2] - expected) ** 2, axis=1)).max() < 0.05
    assert watts(cycles[2:-2]) == pytest.approx(power, rel=0.02)


@pytest.mark.parametrize(
    ("others", "seconds", "interrupted"),
    [
        ([], 20, False),
        ([(OVEN, 0, 60)], 20, False),
        ([(OVEN, 27, 60)], 20, True),
        ([(FRIDGE, 0, 33)], 20, True),
        ([(OVEN, 26, 34)], 12, True),
        ([(OVEN, 22, 60), (FRIDGE, 0, 36)], 6, True),
        ([(FRIDGE, 19, 60)], 20, False),
        ([(OVEN, 21.2, 60)], 20, True),
        ([(OVEN, 0, 41)], 20, False),
    ],
    ids=[
        "quiet",
        "loud",
        "one on",
        "one off",
        "on and off",
        "two",
        "before",
        "after",
        "at the end",
    ],
)
@pytest.mark.parametrize("device", [KETTLE, FAN], ids=["kettle", "fan"])
def test_a_signature_is_what_the_device_added(lab, device, others, seconds, interrupted):
    library = normalize(lab(home((device, 20.013, 40.007), *others), ("a", 21, 38.5)))
    check(library, device, seconds)
    assert ("interrupted" in library.kept[0].marks) == interrupted


def test_a_devices_own_stages_and_its_inrush_are_kept(lab):
    lamp, magnetron, inrush = (100, 0.3, 0.3), (1100, 0.2, 0.4), (900, 0.8, 0)
    runs = (lamp, 20, 40), (magnetron, 21.5, 38), (inrush, 20, 20.1), (OVEN, 30, 60)
    library = normalize(lab(home(*runs), ("microwave", 21, 40)))
    power = [watts(cycle) for cycle in library[0].reshape(-1, 80)[[2, 40, 200, 800, -20]]]
    assert power == pytest.approx([1000, 100, 1200, 1200, 100], abs=10)


def test_a_run_past_an_end_of_the_recording_and_a_reversed_probe(lab):
    samples = home((FRIDGE, 0, 12), (KETTLE, 30, 99), (FAN, 37, 99)) * [1, -1]
    library = normalize(lab(samples, ("a", 0, 12), ("b", 30, "1:39")))
    check(library, FRIDGE, 10, 0)
    check(library, KETTLE, 7, 1)
    assert all("reversed probe" in outcome.marks for outcome in library.kept)


@pytest.mark.parametrize("suffix", ["flac", "wav", "npy", "csv"])
def test_only_the_run_is_read_of_any_kind_of_file(lab, suffix):
    samples = home((KETTLE, 30, 34), seconds=45)
    manifest = lab(samples, ("kettle", "0:30", "34 s"), ("fan", 50, 60), suffix=suffix)
    waveform = read_manifest(manifest).entries[0].read()
    assert waveform.current * 400 == pytest.approx(samples[24 * RATE : 40 * RATE, 1], abs=1e-3)
    library = normalize(manifest)
    check(library, KETTLE, 4)
    assert library.recordings[1].detail == "it starts at 50 s, and the recording lasts 45.0 s"


def test_of_a_long_run_only_the_beginning_is_taken(lab):
    manifest = lab(home((FRIDGE, 20, 1500)), ("fridge", 20, "25:00"))
    assert len(read_manifest(manifest).entries[0].read().current) == 21 * RATE
    check(normalize(manifest), FRIDGE, 10)


def test_runs_that_overlap_are_no_copies_but_a_run_noted_twice_is(lab):
    samples = home((KETTLE, 20, 30), (FAN, 10, 50))
    library = normalize(lab(samples, ("kettle", 20, 30), ("kettle", 21, 31), ("fan", 10, 50)))
    assert [outcome.label for outcome in library.kept] == ["fan", "kettle"]
    assert library.kept[0].signature_digest != library.kept[1].signature_digest
    assert library.recordings[2].reason == "duplicate"


@pytest.mark.parametrize(
    ("runs", "times", "detail"),
    [
        ([], (25, 40), "switches on within 3 s of 25 s; the nearest is at 20.0 s"),
        ([], (20, 33), "switches off within 3 s of 33 s$"),
        ([(OVEN, 20.05, 60)], (20, 40), "another load switches at the same moment"),
    ],
)
def test_a_run_that_is_not_there_is_dropped_and_explained(lab, runs, times, detail):
    with pytest.raises(sns_fast.SourceError, match=f"run not found.*home.npy@.*{detail}"):
        normalize(lab(home((KETTLE, 20, 40), *runs), ("kettle", *times)))


def test_a_small_device_in_a_restless_home_is_dropped_and_a_large_one_kept(lab):
    samples = home((FRIDGE, 10, 20), (KETTLE, 35, 45))
    time = np.arange(len(samples)) / RATE
    samples[:, 1] += samples[:, 0] * 2 / 325**2 * (1500 + 30 * np.sin(time))
    library = normalize(lab(samples, ("fridge", 10, 20), ("kettle", 35, 45)))
    assert [outcome.label for outcome in library.kept] == ["kettle"]
    assert "the rest of the home swings by" in library.recordings[1].detail


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("83", 83),
        ("83,5", 83.5),
        ("83.5 S", 83.5),
        ("1:23", 83),
        ("01:23,5", 83.5),
        ("1:01:23", 3683),
    ],
)
def test_times_as_people_type_them(lab, text, seconds):
    read = read_manifest(lab(home(seconds=1), ("a", text, "90:00"), separator=";")).entries[0].read
    assert isinstance(read, Excerpt)
    assert (read.start, read.end) == (seconds, 5400)


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("20", "", "give both the start and the end"),
        ("1:10", "65", "the end '65' is not after the start '1:10'"),
        ("2024-03-01 10:00", "9", "start is '2024-03-01 10:00', not a time in the recording"),
        ("1", "1:75", "end is '1:75', not a time"),
        ("-3", "9", "start is '-3', not a time"),
    ],
)
def test_times_that_cannot_be_meant_name_their_line(lab, start, end, message):
    with pytest.raises(sns_fast.SourceError, match=f"manifest.csv, line 3: {message}"):
        read_manifest(lab(home(seconds=1), ("a", "", ""), ("b", start, end)))


def test_such_rows_serve_generate_and_label_a_measured_mixture(lab):
    runs = [(KETTLE, 5, 9), (FAN, 15, 19), (OVEN, 25, 29), (FRIDGE, 35, 39)]
    labels = ["heating", "motor"] * 2
    manifest = lab(
        home(*runs), *((label, *run[1:]) for label, run in zip(labels, runs, strict=True))
    )
    config = {"split": {"by": "recording", "fractions": [1, 0, 0]}}
    train = sns_fast.plan(manifest, config=config, examples=50, workers=1)["train"]
    assert train[:].labels.any(axis=0).tolist() == [True, True]
    (mixture,) = open_mixtures(manifest).mixtures
    assert mixture.on == {"heating": [(5, 9), (25, 29)], "motor": [(15, 19), (35, 39)]}
