import csv
import tracemalloc

import numpy as np
import pytest

import sns_fast
import sns_models
from sns_fast.toolkit import Normalization, lock_cycles
from tests.support.signals import load, normalize_one, watts, write_audio
from tests.zoo.conftest import home

ON = [("fan", 2.0, 24.0), ("kettle", 8.5, 13.0), ("laptop", 20.0, 31.0)]
SETTINGS = Normalization()


def locked(source, **options):
    blocks = list(lock_cycles(source, SETTINGS, **options))
    edges = np.concatenate([blocks[0].edges[:1], *(block.edges[1:] for block in blocks)])
    return np.concatenate([block.current for block in blocks]), edges


def assert_timeline(intervals, expected=ON):
    assert [interval["label"] for interval in intervals] == [label for label, _, _ in expected]
    times = [(float(interval["start"]), float(interval["end"])) for interval in intervals]
    assert np.abs(np.subtract(times, [span[1:] for span in expected])).max() < 0.65


@pytest.mark.parametrize(("rate", "frequency"), [(6400, 50.1), (11_025, 59.8)])
def test_streaming_gives_the_cycles_of_normalisation_with_no_seam(rate, frequency):
    voltage, current = load(rate=rate, frequency=frequency, seconds=45, drift=0.002, volts=120)
    cycles, edges = locked(sns_fast.Recording(voltage, current + 0.3, rate))
    assert np.abs(cycles - normalize_one(voltage, current + 0.3, rate)[1]).max() < 1e-3
    turns = (0.7 + 2 * np.pi * (frequency * edges + 0.001 * edges**2)) / (2 * np.pi)
    assert turns == pytest.approx(np.arange(1, len(edges) + 1), abs=1e-3)


def test_every_file_type_streams_alike(tmp_path, monkeypatch):
    monkeypatch.setattr("sns_fast.recordings.blocks._BLOCK_BYTES", 100_000)
    voltage, current = load(rate=12_000, seconds=23)
    write_audio(tmp_path / "a.flac", [voltage / 400, current / 10], 12_000)
    np.save(tmp_path / "a.npy", np.column_stack([current, voltage]))
    table = np.column_stack([np.arange(len(current)) / 12_000, current, voltage])
    np.savetxt(
        tmp_path / "a.csv", table, "%.6f", ";", header="Logger\ntime;current;voltage", comments=""
    )
    expected, edges = locked(sns_fast.Recording(voltage, current, 12_000))
    for name, options in (
        ("a.flac", {"voltage_scale": 400, "current_scale": 10}),
        ("a.npy", {"rate": 12_000, "channels": "iv"}),
        ("a.csv", {}),
    ):
        found, times = locked(tmp_path / name, **options)
        assert np.abs(found - expected).max() <= 2**-13
        assert times == pytest.approx(edges, abs=1e-3)


def test_exported_power_keeps_its_sign():
    voltage, current = load(lag=0)
    assert watts(locked(sns_fast.Recording(voltage, -current, 10_000))[0]) == pytest.approx(
        -460, rel=1e-3
    )


@pytest.mark.parametrize(("rate", "frequency"), [(8000, 50), (30_000, 60)])
def test_the_timeline_is_in_the_recordings_own_seconds(run, rate, frequency):
    recording = sns_fast.Recording(*home(ON, seconds=31, rate=rate, frequency=frequency), rate)
    timeline = sns_models.predict(run, recording).model_dump()
    assert timeline["duration"] == timeline["intervals"][-1]["end"] == 31
    assert_timeline(timeline["intervals"])


@pytest.mark.parametrize("outage", [(5, 6), (5, 38), (0, 25)])
def test_an_outage_and_missing_samples_shift_nothing(run, outage):
    voltage, current = home([("kettle", 40, 44)], seconds=50, frequency=60)
    voltage[outage[0] * 8000 : outage[1] * 8000] = 0
    current[39 * 8000] = np.nan
    voltage[46 * 8000] = 1e6
    timeline = sns_models.predict(run, sns_fast.Recording(voltage, current, 8000))
    assert_timeline(timeline.model_dump()["intervals"], [("kettle", 40, 44)])
    assert timeline.notes[0] == "1 sample(s) were not numbers, and were taken as zero."
    assert float(timeline.notes[1].split()[0]) == pytest.approx(outage[1] - outage[0], abs=0.15)


@pytest.mark.parametrize(
    ("noise", "offset", "seconds"), [(0, 0, 5), (0.05, 0.4, 5), (0.01, 0, 0.3), (0.8, 0, 5.03)]
)
def test_silence_gives_no_appliances(run, noise, offset, seconds):
    voltage, _ = home([], seconds=seconds)
    current = np.random.default_rng(0).normal(offset, noise, len(voltage))
    assert sns_models.predict(run, sns_fast.Recording(voltage, current, 8000)).intervals == []


def test_a_recording_shorter_than_the_window(run):
    timeline = sns_models.predict(
        run, sns_fast.Recording(*home([("fan", 0, 1)], seconds=0.5), 8000)
    )
    assert [(i.label, i.start, i.end) for i in timeline.intervals] == [("fan", 0, 0.5)]


def test_the_command_writes_a_table_a_csv_and_a_picture(models, run, tmp_path):
    voltage, current = home(ON, seconds=31)
    write_audio(tmp_path / "a$b.wav", [voltage / 400, -current / 20], 8000)
    command = ("predict", run, "a$b.wav", "--voltage-scale", 400, "--current-scale", 20)
    assert "the probe was taken as reversed" in models(*command, "--out", "t.png")
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
    output = models(*command, "--flip", "--out", "t.csv")
    assert "3 appliance(s) in 31.0 s" in output
    assert "negative" not in output
    assert_timeline(list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines())))


@pytest.mark.parametrize(("volts", "unpowered"), [(70, 2), (90, 0)])
def test_mains_is_absent_under_80_volts_rms(volts, unpowered):
    voltage, current = load(seconds=6, volts=230)
    voltage[20_000:40_000] *= volts / 230
    blocks = lock_cycles(sns_fast.Recording(voltage, current, 10_000), SETTINGS)
    assert sum(block.unpowered for block in blocks) == pytest.approx(unpowered, abs=0.1)


def test_a_file_that_was_cut_short_is_noted(run, tmp_path):
    voltage, current = home(ON, seconds=8)
    write_audio(path := tmp_path / "a.wav", [voltage / 400, current / 20], 8000)
    scales = {"voltage_scale": 400, "current_scale": 20}
    assert not sns_models.predict(run, path, **scales).notes
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    timeline = sns_models.predict(run, path, **scales)
    assert timeline.duration == pytest.approx(4, abs=0.01)
    assert "cut short" in timeline.notes[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("a.csv",), "a.csv: unreadable: the file has no sample rate"),
        (("a.csv", "--rate", 4000), "a.csv: wrong sample rate"),
        (("a.csv", "--rate", 8000, "--voltage-scale", 9), "check the scale and the channels"),
        (("a.csv", "--rate", 8000, "--out", "a.csv"), "the input itself"),
        (("a.csv", "--out", "a.txt"), "a.txt: the result is written as"),
        (("a.csv", "--rate", 4), "4 Hz is too few"),
        (("jump.csv",), "its times jump by 600"),
        (("gone.wav",), "gone.wav: No such file"),
        (("empty.csv", "--rate", 8000), "empty.csv: too short"),
    ],
)
def test_a_bad_recording_is_named(models, run, tmp_path, arguments, cause):
    np.savetxt(tmp_path / "a.csv", np.column_stack(home(ON, seconds=1)), delimiter=",")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "jump.csv").write_text("t,v,i\n0,1,1\n0.001,1,1\n0.002,1,1\n600.002,1,1\n")
    assert cause in models("predict", run, *arguments, status=1)


def test_memory_does_not_grow_with_the_recording(run, tmp_path):
    def peak(seconds):
        voltage, current = home(ON, seconds=seconds)
        write_audio(tmp_path / "a.wav", [voltage / 400, current / 20], 8000)
        tracemalloc.start()
        sns_models.predict(run, tmp_path / "a.wav", voltage_scale=400, current_scale=20)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(600) < 1.2 * peak(130)
