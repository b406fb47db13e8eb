"""`predict` carries state, streams, can be taught a home, and is scored on whole homes."""

import csv
import io
import json
import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import torch
from click.testing import CliRunner

import sns_fast
import sns_models
from sns_cli.models import main
from sns_fast.toolkit import Change, Step
from sns_models.waveforms.facts import TaughtDevice
from sns_models.waveforms.logbook import Logbook
from sns_models.waveforms.states import phasors_of
from sns_models.waveforms.tracker import Tracker
from tests.support.signals import write_audio
from tests.zoo.conftest import HARMONICS, current_of

RATE = 4000
ONE_LOAD = 311 * np.cos(0.3)  # watts
CYCLE = 2 * np.pi * np.arange(80) / 80


def shape_of(label, angle):
    """The toy labels, and two loads that no run knows."""
    if label == "heater":
        return 2400 / 155.5 * np.cos(angle)
    if label == "pump":
        return 3 * np.cos(angle - 0.9) + 0.9 * np.cos(5 * angle)
    return current_of(label, angle)


def scene(on, seconds, noise=0.005):
    """Each load is a label, a start, a stop, and perhaps a gain as a function of its own time."""
    time = np.arange(round(seconds * RATE)) / RATE
    angle = 2 * np.pi * 50 * time + 0.7
    current = np.random.default_rng(0).normal(0, noise, len(time))
    for label, start, stop, *gain in on:
        within = (time >= start) & (time < stop)
        size = gain[0](time[within] - start) if gain else 1
        current[within] += size * shape_of(label, angle[within])
    return 311 * np.cos(angle), current


def predict(run, on, seconds, **options):
    return sns_models.predict(run, sns_fast.Recording(*scene(on, seconds, **options), RATE))


def rows(intervals):
    return [(i.device, round(i.start, 1), round(i.end, 1)) for i in intervals]


class Listener(torch.nn.Module):
    """Hears each toy label by its harmonic, so that no test depends on the luck of a training."""

    def __init__(self, like):
        super().__init__()
        self.task, self.asked, self.misheard = like.network.task, 0, ()
        self.orders = torch.nn.Parameter(
            torch.tensor([1.0 * HARMONICS[n] for n in like.facts.labels])
        )

    def forward(self, current):
        self.asked += 1
        amplitudes = torch.fft.rfft(current[:, -80:]).abs()[:, self.orders.long()] / 40
        heard = (amplitudes > 0.3) & (self.asked not in self.misheard)
        return torch.where(heard, 8.0, -8.0)


@pytest.fixture(scope="module")
def loaded(run):
    return sns_models.load_run(run)


@pytest.fixture
def ear(loaded):
    return replace(loaded, network=Listener(loaded))


BUSY = [
    ("fan", 2, 21),
    ("heater", 4, 9),
    ("kettle", 6.3, 12.7),
    ("pump", 11, 15),
    ("heater", 14, 18),
    ("kettle", 17, 24),
]


def test_each_run_is_one_interval_with_its_energy_and_unknown_devices_keep_their_names(ear):
    timeline = predict(ear, BUSY, 24)
    assert rows(timeline.intervals) == [
        ("fan_1", 2, 21),
        ("kettle_1", 6.3, 12.7),
        ("kettle_1", 17, 24),
    ]
    assert rows(timeline.unknown) == [
        ("unknown_1", 4, 9),
        ("unknown_2", 11, 15),
        ("unknown_1", 14, 18),
    ]
    pump = 3 * 155.5 * np.cos(0.9)
    joules = {
        "fan": 19 * ONE_LOAD,
        "kettle": 13.4 * ONE_LOAD,
        "unknown_1": 9 * 2400,
        "unknown_2": 4 * pump,
    }
    totals = {total.device or total.label: total.watt_hours * 3600 for total in timeline.totals}
    assert totals == pytest.approx(joules, rel=0.01)
    assert timeline.intervals[0].watt_hours == pytest.approx(19 * ONE_LOAD / 3600, rel=0.01)
    assert timeline.measured_watt_hours * 3600 == pytest.approx(sum(joules.values()), rel=1e-3)
    assert timeline.rest_watt_hours == pytest.approx(0, abs=0.03)
    assert timeline.unexplained_watts == pytest.approx((9 * 2400 + 4 * pump) / 24, rel=0.01)


def test_the_evidence_of_a_devices_runs_adds_up(ear):
    """One answer of nothing would leave a new device unknown, but not one that has been heard."""
    ear = replace(ear, facts=ear.facts.model_copy(update={"states": None}))
    on = [("fan", start, start + 1.5) for start in (1, 4, 7)]
    ear.network.misheard = {3}
    assert [i.device for i in predict(ear, on, 10).intervals] == ["fan_1"] * 3
    ear.network.asked, ear.network.misheard = 0, {1}
    events = sns_models.follow(ear, RATE).push(*scene(on, 12))
    assert [e.device for e in events if e.event == "on"] == ["unknown_1", "fan_1", "fan_1"]
    # In hindsight, the first run gets the name too.
    ear.network.asked = 0
    timeline = predict(ear, on, 10)
    assert rows(timeline.intervals) == [("fan_1", 1, 2.5), ("fan_1", 4, 5.5), ("fan_1", 7, 8.5)]
    assert (timeline.unknown, timeline.unexplained_watts) == ([], pytest.approx(0, abs=2))


@pytest.mark.parametrize(
    "gain",
    [
        lambda t: 1 + 4 * np.exp(-t / 0.15),
        lambda t: 1 + 0.5 * np.exp(-t / 2),
        lambda t: 1.2 - 0.02 * t,
        lambda t: np.where((t > 11) & (t < 14), 1.6, 1),
        lambda t: 1 + 0.08 * np.sin(5 * t),
    ],
    ids=["inrush", "slow start", "drift", "stages", "restless"],
)
def test_a_load_that_changes_as_it_runs_stays_one_interval(ear, gain):
    timeline = predict(ear, [("kettle", 1, 21), ("fan", 3, 19, gain)], 22, noise=0.05)
    assert rows(timeline.intervals) == [("kettle_1", 1, 21), ("fan_1", 3, 19)]
    assert timeline.unknown == []
    fan = ONE_LOAD * gain(np.arange(0, 16, 0.01)).mean()
    assert [i.watts for i in timeline.intervals] == pytest.approx([ONE_LOAD, fan], rel=0.06)


def test_a_start_in_stages_is_named_by_their_sum(ear):
    """The first stage is a coil, and the second alone is like no label."""
    voltage, current = scene([("fan", 4, 8)], 9)
    time = np.arange(len(current)) / RATE
    current += 3 * np.cos(2 * np.pi * 50 * time + 0.7 - 1.45) * (time >= 1) * (time < 4)
    timeline = sns_models.predict(ear, sns_fast.Recording(voltage, current, RATE))
    assert (rows(timeline.unknown), rows(timeline.intervals)) == (
        [("unknown_1", 1, 4)],
        [("fan_1", 4, 8)],
    )
    assert timeline.intervals[0].watts == pytest.approx(ONE_LOAD, rel=0.01)


def test_loads_that_share_a_switch(ear):
    timeline = predict(
        ear, [("fan", 1, 4), ("kettle", 1, 6), ("fan", 8, 10), ("kettle", 7, 10)], 11
    )
    assert [(i.label, round(i.start), round(i.end)) for i in timeline.intervals] == [
        ("fan", 1, 4),
        ("kettle", 1, 6),
        ("kettle", 7, 10),
        ("fan", 8, 10),
    ]


def test_a_load_that_fades_out_with_no_edge_is_stopped(ear):
    timeline = predict(ear, [("fan", 1, 40, lambda t: (1.1 - t / 30).clip(0, 1))], 40)
    (fan,) = timeline.intervals
    assert fan.end < 36
    assert min(timeline.power.unexplained_watts) >= -0.1
    assert timeline.unexplained_watts == pytest.approx(0, abs=0.05 * timeline.measured_watts)


def logbook_of(run, levels):
    """Follow a home that steps to each of these cycles at each of these times, seen or unseen."""
    logbook = Logbook(run.facts.normalization, 1)
    tracker, charge, before, since = Tracker(run, False, logbook), 0, np.zeros((0, 80)), 0
    for time, cycle, seen in levels:
        after = np.tile(cycle, (30, 1))
        old = phasors_of(before.sum(axis=0) / 30)
        charge += old[0] * (time - since)
        step = Step(phasors_of(cycle) - old, np.full(14, 1e-6), before, after[:0], after)
        tracker.take(Change(time, charge, phasors_of(cycle), step if seen else None))
        before, since = after, time
    tracker.finish(since, charge)
    return logbook


def track(run, levels):
    return [(event.label, event.start, event.time) for event, _ in logbook_of(run, levels).runs]


def relabelled(run, labels, **facts):
    return replace(run, facts=run.facts.model_copy(update={"labels": labels, **facts}))


def test_the_level_corrects_a_missed_edge_beside_a_base_load(ear):
    base, fan = shape_of("heater", CYCLE), shape_of("fan", CYCLE)
    steps = [(10 * n, base + n % 2 * fan, n < 5) for n in range(7)]
    assert track(ear, steps) == [("fan", 10, 20), ("fan", 30, 40), ("fan", 50, 60), (None, 0, 60)]


def test_a_doubtful_guess_about_the_first_level_does_not_stand_all_day(ear, monkeypatch):
    ear = relabelled(ear, ["fan", "tv", "laptop"])
    level = shape_of("fan", CYCLE) + shape_of("kettle", CYCLE)
    levels = [(time, level, time == 0) for time in range(0, 3601, 300)]
    assert track(ear, levels) == [("fan", 0, 3600), ("tv", 0, 3600)]
    monkeypatch.setattr(Listener, "forward", lambda *_: torch.tensor([[1.5, 1.5, -8.0]]))
    assert track(ear, levels) == [("fan", 0, 1200), ("tv", 0, 1200), (None, 1200, 3600)]


HOUR = 3600
FAN, RESISTOR = shape_of("fan", CYCLE), shape_of("heater", CYCLE)


def day_of(runs, end=8 * HOUR):
    """The levels of a home in which each cycle is drawn from one minute to another."""
    edges = {60 * minute for _, *minutes in runs for minute in minutes}
    times = [time for time in sorted({0, end, *edges}) if time <= end]
    return [
        (time, sum((c for c, on, off in runs if 60 * on <= time < 60 * off), 0 * FAN), time < end)
        for time in times
    ]


def hearing(ear, monkeypatch, logits, **facts):
    """A run with these labels, which gives these logits for any current of a fan's shape."""
    monkeypatch.setattr(Listener, "forward", lambda *_: torch.tensor([list(logits.values())]))
    return relabelled(ear, list(logits), states=[ear.facts.states[0]] * 3, **facts)


def labels_of(run, runs, **options):
    return [label for label, _, _ in track(run, day_of(runs, **options))]


def taught(label, cycle):
    state = phasors_of(cycle).tolist()
    return TaughtDevice(label=label, device=None, states=[state], signatures=[])


def test_a_fridge_is_told_from_a_fan_by_running_day_and_night(ear, monkeypatch):
    run = hearing(ear, monkeypatch, {"fan": 2.0, "fridge": -2.0, "laptop": -8.0})
    cycles = [(0.9 * FAN, start, start + 20) for start in range(10, 470, 60)]
    assert labels_of(run, cycles) == ["fridge"] * 8
    assert labels_of(run, cycles[:3]) == ["fan"] * 3


def test_the_length_of_a_run_tells_labels_apart_but_not_in_a_short_trial(ear, monkeypatch):
    run = hearing(ear, monkeypatch, {"hairdryer": 2.0, "heater": 0.5, "kettle": -8.0})
    assert labels_of(run, [(FAN, 10, 14)]) == ["hairdryer"]
    assert labels_of(run, [(FAN, 10, 55)]) == ["heater"]
    run = hearing(ear, monkeypatch, {"heater": 4.0, "tv": -8.0, "laptop": -8.0})
    assert labels_of(run, [(FAN, 2, 3)], end=600) == ["heater"]
    assert labels_of(run, [(FAN, 2, 3)]) == [None]


def test_a_load_that_wanders_and_never_stops_is_no_appliance(ear):
    assert labels_of(ear, [(FAN, 10, 400)]) == ["fan"]
    wandering = [(FAN, 10, 999), *((FAN / 3, start, start + 30) for start in (60, 120, 180))]
    assert labels_of(ear, wandering) == [None]


def test_what_is_on_for_hours_from_the_start_is_the_base_load_unless_it_stops(ear):
    assert labels_of(ear, [(FAN, 0, 999)]) == [None]
    assert labels_of(ear, [(FAN, 0, 400)]) == ["fan"]


def test_a_device_that_starts_again_has_stopped_unseen(ear):
    """The third stop is hidden, as a larger resistor starts at the same moment."""
    runs = [(FAN, start, start + 20) for start in (10, 60, 110, 200)] + [(RESISTOR, 130, 400)]
    found = track(relabelled(ear, ear.facts.labels, taught=[taught("fan", FAN)]), day_of(runs))
    fans = [(start / 60, end / 60) for label, start, end in found if label == "fan"]
    assert fans[-1] == (200, 220)
    assert max(end for _, end in fans[:-1]) <= 200


@pytest.mark.parametrize("heating_from", [10, 15], ids=["with the motor", "later"])
def test_a_washers_heating_is_its_own_and_a_kettle_beside_it_is_not(ear, heating_from):
    motor = shape_of("pump", CYCLE) / 4
    run = relabelled(ear, ear.facts.labels, taught=[taught("washing_machine", motor)])
    kettle = [(0.6 * RESISTOR, start, start + 3) for start in (50, 200, 300)]
    logbook = logbook_of(run, day_of([(motor, 10, 70), (RESISTOR, heating_from, 35), *kettle]))
    (washer,) = [event for event, _ in logbook.runs if event.label]
    assert (washer.label, washer.start, washer.time) == ("washing_machine", 600, 4200)
    watt_hours = 0.75 * 155.5 * np.cos(0.9) + 2400 * (35 - heating_from) / 60
    assert washer.watt_hours == pytest.approx(watt_hours, rel=0.01)
    assert len(logbook.runs) == 1 + len(kettle)


def test_a_taught_device_is_known_at_another_setting_within_reason(ear):
    pump = shape_of("pump", CYCLE) / 4
    run = relabelled(ear, ear.facts.labels, taught=[taught("pump", pump)])
    assert labels_of(run, [(pump / 2, 10, 40)]) == ["pump"]
    assert labels_of(run, [(pump / 6, 10, 40)]) == [None]


def test_teaching_hides_no_load_that_the_network_hears_at_the_start(ear):
    """The taught fan fits this level by itself, but the network also hears a kettle."""
    level = FAN + shape_of("kettle", CYCLE)
    run = relabelled(ear, ear.facts.labels, taught=[taught("fan", level)])
    assert labels_of(run, [(level, 0, 9)], end=60) == ["fan", "kettle"]


def joules_of(logbook):
    """Those of all runs, and the meter's."""
    measured = sum(draw.watts * (draw.end - draw.start) for draw in logbook.measured)
    return sum(joules for _, joules in logbook.runs), measured


def test_a_load_that_was_hidden_in_a_base_load_that_has_stopped_counts_once(ear):
    ear.network.misheard = {1}
    logbook = logbook_of(ear, day_of([(RESISTOR, 0, 2), (FAN, 0, 5)], end=600))
    joules = {(event.label, event.start, event.time): own for event, own in logbook.runs}
    assert joules == pytest.approx({(None, 0, 120): 2400 * 120, ("fan", 0, 300): ONE_LOAD * 300})


def test_a_load_that_crept_into_the_rest_gets_no_more_than_was_measured(ear):
    """The fan rises with no edge, and each of the resistor's steps leaves a part in the rest."""
    levels = [(0, 0 * FAN, True)]
    for part in range(1, 6):
        fan, time = FAN * part / 5, 1000 + 30 * part
        levels += [(time, fan, False), (time + 1, fan + RESISTOR, True), (time + 2, fan, True)]
    logbook = logbook_of(ear, [*levels, (1200, 0 * FAN, True)])
    (fan,) = [event for event, _ in logbook.runs if event.label]
    # It drew as much as in 110 s at its full size, and the resistor's runs take under 1 s of that.
    assert (fan.label, fan.start, fan.time) == ("fan", pytest.approx(1090, abs=1), 1200)
    claimed, measured = joules_of(logbook)
    assert claimed == pytest.approx(measured)


def test_each_of_many_washes_gets_its_own_heating(ear):
    motor = shape_of("pump", CYCLE) / 4
    run = relabelled(ear, ear.facts.labels, taught=[taught("washing_machine", motor)])
    washes = [(motor, 10, 40), (motor, 60, 200), (motor, 230, 250)]
    heating = [(RESISTOR, 15, 25), (RESISTOR, 61, 63), (RESISTOR, 210, 215), (RESISTOR, 240, 249)]
    logbook = logbook_of(run, day_of(washes + heating))
    motor_watts = 0.75 * 155.5 * np.cos(0.9)
    washed = [motor_watts * own + 2400 * heated for own, heated in ((30, 10), (140, 2), (20, 9))]
    assert [joules / 60 for event, joules in logbook.runs if event.label] == pytest.approx(washed)


def test_hundreds_of_taught_devices_do_not_fill_the_memory_at_the_first_level(ear):
    lamps = [taught("lamp", RESISTOR * (0.01 + n / 1e5)) for n in range(150)]
    run = relabelled(ear, ear.facts.labels, taught=lamps)
    tracemalloc.start()
    labels = labels_of(run, [(FAN, 0, 9)], end=60)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels == ["fan"]
    assert peak < 20e6  # The sums of every three would take 185 MB.


def pushed(follower, voltage, current, cuts):
    """Each event, and the seconds that had been pushed when it came."""
    events = []
    for first, end in pairwise([0, *cuts, len(voltage)]):
        found = follower.push(voltage[first:end], current[first:end])
        events += [(event, end / RATE) for event in found]
    return events + [(event, len(voltage) / RATE) for event in follower.close()]


def test_a_stream_gives_predicts_intervals_within_3_s_whatever_its_pieces(ear):
    # The pump never settles, which is the slowest case.
    on = [*BUSY, ("pump", 19.6, 22.6, lambda t: 0.5 + t)]
    voltage, current = scene(on, 24)
    random = np.sort(np.random.default_rng(0).integers(0, len(voltage), 40))
    small, *others = (
        pushed(sns_models.follow(ear, RATE), voltage, current, cuts)
        for cuts in (range(0, len(voltage), 160), [], [1, 1, 2, *random])
    )
    events = [event for event, _ in small]
    assert all([event for event, _ in other] == events for other in others)
    assert max(now - event.time for event, now in small) < 3
    timeline = predict(ear, on, 24)
    ended = [(e.device, e.start, e.time, e.watt_hours) for e in events if e.event != "on"]
    intervals = timeline.intervals + timeline.unknown
    assert sorted(ended) == sorted((i.device, i.start, i.end, i.watt_hours) for i in intervals)
    assert [e.device for e in events if e.event == "end"] == ["kettle_1"]


def test_a_streams_memory_is_flat(ear):
    follower, piece = sns_models.follow(ear, RATE), scene([("fan", 1, 2), ("heater", 1.8, 4)], 6)

    def held(pieces):
        for _ in range(pieces):
            assert len(follower.push(*piece)) >= 2
        return tracemalloc.get_traced_memory()[0]

    held(10)
    tracemalloc.start()
    growth = -held(4) + held(20)
    tracemalloc.stop()
    assert growth < 20_000  # the 80 events alone would take three times as much


def test_empty_pieces_take_no_memory(ear):
    follower = sns_models.follow(ear, RATE)
    tracemalloc.start()
    events = [event for _ in range(1000) for event in follower.push([], [])]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert events == []
    assert held < 20_000


def test_a_stream_corrects_its_probe_and_refuses_what_is_no_recording(ear):
    voltage, current = scene([("fan", 4, 7)], 9)
    follower = sns_models.follow(ear, RATE)
    events = pushed(follower, voltage, voltage * 1e-5 - current, [])
    assert [(e.event, e.label, round(e.time)) for e, _ in events] == [
        ("on", "fan", 4),
        ("off", "fan", 7),
    ]
    assert "taken as reversed" in " ".join(follower.notes.values())
    with pytest.raises(sns_fast.SourceError, match="has been closed"):
        follower.push(voltage, current)
    follower = sns_models.follow(ear, RATE)
    with pytest.raises(sns_fast.SourceError, match="equally long"):
        follower.push(voltage, current[1:])
    follower.push(voltage / 100, current * 0)
    assert "check the scale" in follower.notes["no mains"]


def piped(run, data, *options):
    return CliRunner().invoke(main, ["predict", str(run), "-", *map(str, options)], input=data)


def test_standard_input_as_wav_text_or_bare_samples(run):
    samples = (np.column_stack(scene([("kettle", 1, 3)], 4)) / 400).astype(np.float32)
    wav = io.BytesIO()
    soundfile.write(wav, samples, RATE, "FLOAT", format="WAV")
    size = wav.getvalue().index(b"data") + 4
    endless = wav.getvalue()[:size] + b"\xff" * 4 + wav.getvalue()[size + 4 :]
    text = io.BytesIO()
    np.savetxt(text, samples[:, ::-1], "%.9g", ",", header="current,voltage", comments="")
    scales = ("--voltage-scale", 400, "--current-scale", 400)
    results = [
        piped(run, wav.getvalue(), *scales),
        piped(run, endless, *scales),
        piped(run, text.getvalue(), *scales, "--rate", RATE),
        piped(run, samples.tobytes(), *scales, "--rate", RATE, "--raw", "float32"),
    ]
    assert {(result.exit_code, result.output) for result in results} == {(0, results[0].output)}
    on, off = map(json.loads, results[0].stdout.splitlines())
    assert (on["event"], off["event"], on["label"]) == ("on", "off", "kettle")
    found = on["time"], off["time"], off["watt_hours"]
    assert found == pytest.approx((1, 3, 2 * ONE_LOAD / 3600), rel=0.02)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"", (), "standard input: too short"),
        (b"1,2\n" * 9, (), "no sample rate"),
        (bytes(range(256)), ("--rate", RATE), "give --raw"),
        (b"RIFF....WAVEjunk", (), "standard input: unreadable"),
        (b"", ("--out", "a.csv"), "--out does not apply to standard input"),
    ],
)
def test_bad_standard_input_is_named(run, data, options, cause):
    result = piped(run, data, *options)
    assert result.exit_code > 0
    assert cause in result.output


def lesson(label, gain=1.0, device=None):
    voltage, current = scene([(label, 0.5, 3, lambda _: gain)], 3)
    return sns_fast.Recording(voltage, current, RATE, label, device)


def test_adapt_teaches_new_labels_and_forgets_nothing(loaded, run, tmp_path):
    first = sns_models.adapt(run, [lesson("heater", 1.03)], tmp_path / "a")
    sns_models.adapt(first.path, [lesson("pump", 0.97)], tmp_path / "b")
    assert {file.name for file in (tmp_path / "b").glob("[!.]*")} == {
        "run.json",
        "weights.safetensors",
    }
    assert (tmp_path / "b/weights.safetensors").read_bytes() == (
        run / "weights.safetensors"
    ).read_bytes()
    timeline = predict(tmp_path / "b", BUSY, 24)
    assert [(i.label, round(i.start, 1), round(i.end, 1)) for i in timeline.intervals] == BUSY
    assert timeline.unknown == []
    already = predict(tmp_path / "b", [("heater", 0, 2), ("pump", 0, 2)], 2)
    assert {i.label: i.watts for i in already.intervals} == pytest.approx(
        {"heater": 2400, "pump": 290}, rel=0.07
    )
    other_size = predict(tmp_path / "b", [("heater", 1, 2, lambda _: 0.6)], 3)
    assert other_size.intervals == []


def test_adapt_from_runs_within_a_recording_of_the_home(models, run, tmp_path):
    voltage, current = scene([("fan", 0, 30), ("pump", 10, 20)], 30)
    write_audio(tmp_path / "own/home.flac", [voltage / 400, current / 40], RATE)
    (tmp_path / "own/manifest.csv").write_text(
        "file,label,start,end,voltage_scale,current_scale\n"
        "home.flac,pump,10.5,19,400,40\nhome.flac,toaster,25,28,400,40\n"
    )
    result = models("adapt", run, "own", "--out", "mine", "--json")
    (pump,) = result["devices"]
    assert (pump["label"], pump["new_label"]) == ("pump", True)
    assert pump["watts"] == pytest.approx(290, rel=0.01)
    assert "run not found" in result["notes"][0]
    assert "--overwrite" in models("adapt", run, "own", "--out", "mine", status=1)
    assert "not a run folder" in models("adapt", run, "own", "--out", "own", status=1)
    assert "1 device(s)" in models("adapt", "mine", "own", "--out", "mine", "--overwrite")

    scales = ("--voltage-scale", 400, "--current-scale", 40)
    assert "pump_1" in models("predict", "mine", "own/home.flac", *scales, "--out", "t.csv")
    table = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row["label"] for row in table] == ["fan", "pump"]
    assert list(table[0])[:5] == ["label", "start", "end", "probability", "watts"]
    measured = models("evaluate", "mine", "own", "--json")
    assert measured["labels"]["pump"]["f1"] == 1


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """Two homes of seven minutes, in which a meter switches a fan and a pump."""
    folder = tmp_path_factory.mktemp("homes")
    seconds = np.arange(0, 86_400, 10)
    fan, pump = 297.0 * (seconds % 200 < 100), 290.0 * (seconds % 170 < 60)
    table = np.column_stack([1_704_067_200 + seconds, fan + pump, fan, pump])
    np.savetxt(
        folder / "house.csv", table, "%d", ",", header="time,aggregate,fan,pump", comments=""
    )
    sns_fast.import_power(folder / "house.csv", folder / "meters", period=10)
    sources = [
        lesson(label, 1 + n / 100, f"{label}{n // 2}")
        for label in ("fan", "pump")
        for n in range(6)
    ]
    sns_fast.generate_homes(
        folder / "homes",
        sources,
        schedule=folder / "meters",
        homes=2,
        days=0.005,
        split="test",
        recipes_only=True,
        workers=1,
    )
    return folder / "homes"


def test_homes_are_scored_as_their_waveforms_are_predicted(ear, homes):
    """The run has no pump, and takes nothing for one, until each home teaches it."""
    plain = sns_models.evaluate(ear, homes, report=False)
    assert (list(plain.labels), plain.unknown_labels, plain.taught) == (["fan"], ["pump"], None)
    after = sns_models.evaluate(ear, homes, adapt=True, report=False)
    assert list(after.labels) == ["fan", "pump"]
    assert min(after.f1, after.energy_assigned, after.events_found, after.events_right) > 0.9


def test_each_way_of_scoring_homes_keeps_its_own_report(ear, homes, tmp_path):
    ear = replace(ear, path=tmp_path)
    for options in ({}, {"home": "home_1"}, {"home": "home_1", "adapt": True}):
        sns_models.evaluate(ear, homes, **options)
    assert {report.name for report in tmp_path.glob("*.html")} == {
        "report-homes.html",
        "report-homes-home_1.html",
        "report-homes-home_1-adapt.html",
    }


def test_the_scores_of_homes_follow_their_definitions(ear, homes, tmp_path):
    ear.network.orders.data[:2] = torch.tensor([5.0, 3.0])  # the pump is a fan; the fan is nothing
    ear = replace(ear, facts=ear.facts.model_copy(update={"states": None}))
    result = sns_models.evaluate(ear, homes, home="home_2", report=tmp_path / "r.html")
    home = sns_fast.open_homes(homes)["home_2"]
    timeline = sns_models.predict(ear, sns_fast.Recording(home.voltage(), home.current(), RATE))
    true, found = home.power().power[:, 0], np.zeros(home.seconds)
    for interval in timeline.intervals:
        found[round(interval.start) : round(interval.end)] += (interval.label == "fan") * (
            interval.watts or 0
        )
    right = np.count_nonzero((true > 100) & (found > 0))
    assert 0.1 < result.f1 < 0.9
    assert result.f1 == pytest.approx(
        2 * right / ((true > 100).sum() + (found > 0).sum()), abs=0.02
    )
    assert result.energy_assigned == pytest.approx(
        1 - np.abs(found - true).sum() / 2 / true.sum(), abs=0.02
    )
    assert result.events_found < 0.5
    assert "The homes are synthetic" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--split", "train"), "has no train home, only test"),
        (("--home", "home_9"), "no home is named"),
    ],
)
def test_homes_that_are_not_there_are_named(models, run, homes, toy, options, cause):
    assert cause in models("evaluate", run, homes, *options, status=1)
    assert "not a store of homes" in models("evaluate", run, toy, "--adapt", status=1)
