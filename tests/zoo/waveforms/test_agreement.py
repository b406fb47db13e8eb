"""What `predict` and `evaluate` say must fit the meter, whatever the network answers."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import torch

import sns_fast
import sns_models
from sns_models.waveforms.facts import WaveformFacts
from tests.support.signals import mains_angle, write_audio
from tests.zoo.conftest import current_of, home

RATE = 8000
ONE_LOAD = 311 * np.cos(0.3)  # watts
ANGLE = mains_angle(rate=RATE, seconds=4)
VOLTAGE = 311 * np.cos(ANGLE)


class Stubborn(torch.nn.Module):
    """Gives the same labels and watts for any current."""

    def __init__(self, like, answers):
        super().__init__()
        self.task = like.network.task
        named = torch.tensor([label in answers for label in like.facts.labels])
        self.logits = torch.nn.Parameter(torch.where(named, 8.0, -8.0))
        self.watts = torch.tensor([float(answers.get(label, 0)) for label in like.facts.labels])

    def with_power(self, current):
        return self.logits.expand(len(current), -1), self.watts.expand(len(current), -1)


@pytest.fixture(params=["current", "released"])
def stubborn(request, run):
    """From answers to a run that gives them, with today's facts or those of the first release."""
    like = sns_models.load_run(run)
    facts = like.facts.model_copy(update={"spread": 0.1, "unknown_loads": False})
    if request.param == "released":
        facts = WaveformFacts(**facts.model_dump(exclude={"states", "spread", "unknown_loads"}))
    return lambda **answers: replace(like, facts=facts, network=Stubborn(like, answers))


def predict(run, current, voltage=VOLTAGE, **options):
    return sns_models.predict(run, sns_fast.Recording(voltage, current, RATE), **options)


def resistor(watts):
    return watts / 155.5 * np.cos(ANGLE)


@pytest.mark.parametrize(
    ("current", "watts"),
    [
        (resistor(2400), 2400),
        (resistor(900), 900),
        (10 * current_of("kettle", ANGLE), 10 * ONE_LOAD),
        (0.1 * current_of("kettle", ANGLE), 0.1 * ONE_LOAD),
    ],
    ids=["large resistor", "resistor of their sum's size", "ten times", "a tenth"],
)
def test_names_that_do_not_fit_the_current_are_dropped(stubborn, current, watts):
    third = watts / 3
    timeline = predict(stubborn(fan=third, kettle=third, laptop=third), current)
    assert timeline.intervals == []
    (unknown,) = timeline.unknown
    assert (unknown.start, unknown.end) == (0, 4)
    found = unknown.watts, timeline.measured_watts, timeline.unexplained_watts
    assert found == pytest.approx([watts] * 3, rel=2e-3)


@pytest.mark.parametrize("stubborn", ["current"], indirect=True)
@pytest.mark.parametrize(
    "current",
    [2.5 * np.cos(ANGLE - 0.7), 2 * np.cos(ANGLE - 0.3) + np.cos(5 * ANGLE)],
    ids=["angle", "harmonic"],
)
def test_the_right_power_in_the_wrong_shape_is_dropped(stubborn, current):
    assert predict(stubborn(fan=ONE_LOAD), current).intervals == []


def test_names_that_fit_are_kept_and_their_watts_add_up_to_the_meters(stubborn):
    current = current_of("fan", ANGLE) + current_of("kettle", ANGLE)
    timeline = predict(stubborn(fan=330, kettle=330), current)
    assert [(i.label, i.start, i.end) for i in timeline.intervals] == [
        ("fan", 0, 4),
        ("kettle", 0, 4),
    ]
    assert [i.watts for i in timeline.intervals] == pytest.approx([ONE_LOAD] * 2, abs=0.5)
    assert (timeline.unexplained_watts, timeline.unknown) == (0, [])


@pytest.mark.parametrize("estimate", [0, 60, 700])
def test_a_lone_loads_watts_are_the_meters_whatever_the_network_says(stubborn, estimate):
    (fan,) = predict(stubborn(fan=estimate), current_of("fan", ANGLE)).intervals
    assert fan.watts == pytest.approx(ONE_LOAD, abs=0.5)


def test_a_label_that_the_network_has_to_stretch_is_dropped(stubborn):
    current = current_of("fan", ANGLE) + current_of("kettle", ANGLE)
    assert predict(stubborn(fan=1500, kettle=ONE_LOAD), current).intervals == []


def test_watts_that_neither_the_network_nor_the_meter_can_tell_are_not_stated(stubborn):
    current = current_of("fan", ANGLE) + current_of("kettle", ANGLE)
    timeline = predict(stubborn(fan=0, kettle=0), current)
    assert [(i.label, i.watts) for i in timeline.intervals] == [("fan", None), ("kettle", None)]


def test_a_known_load_does_not_take_an_unknown_ones_power(stubborn):
    time = np.arange(len(ANGLE)) / RATE
    current = current_of("fan", ANGLE) + resistor(2400) * (time >= 2.018)
    timeline = predict(stubborn(fan=ONE_LOAD), current)
    (fan,), (unknown,) = timeline.intervals, timeline.unknown
    assert fan.watts == pytest.approx(ONE_LOAD, rel=0.02)
    assert (unknown.start, unknown.end) == pytest.approx((2, 4), abs=0.03)
    assert unknown.watts == pytest.approx(2400, rel=0.01)
    assert fan.watts + timeline.unexplained_watts == pytest.approx(timeline.measured_watts, abs=0.2)


def test_every_form_shows_the_total_and_what_is_unexplained(models, run, tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([VOLTAGE, resistor(2400)]))
    command = ("predict", run, "a.npy", "--rate", RATE)
    table = models(*command, "--out", "a.csv")
    assert "(unknown)" in table
    assert "Measured 2,400.0 W on average, of which 2,400.0 W is unexplained." in table
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert row["label"] == "(unknown)"
    result = models(*command, "--json", "--out", "a.svg")
    assert result["intervals"] == []
    for name in ("measured_watts", "unexplained_watts"):
        found = [float(row[name]), result[name], *result["power"][name]]
        assert found == pytest.approx([2400] * 22, abs=1)
    picture = (tmp_path / "a.svg").read_text()
    assert "measured, 2,400 W" in picture
    assert "unexplained, 2,400 W" in picture


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("begin", [0, 22])
def test_predict_corrects_the_wiring(run, swap, begin):
    """A load that begins late leaves the first blocks with a faint current of the other sign."""
    voltage, current = home([("fan", begin, begin + 4)], seconds=begin + 4)
    current -= voltage * 1e-5
    expected = predict(run, current, voltage)
    found = predict(run, voltage, -current) if swap else predict(run, -current, voltage)
    assert [interval.label for interval in found.intervals] == ["fan"]
    assert (found.intervals, found.power) == (expected.intervals, expected.power)
    assert (len(expected.notes), len(found.notes)) == (0, 1 + swap)


def test_generation_is_refused_unless_it_is_declared(run):
    voltage, current = home([("kettle", 2, 5)], seconds=7)
    current -= voltage * 100 / 311**2 * 2  # 100 W from an inverter
    with pytest.raises(sns_fast.SourceError, match="give --generation"):
        predict(run, current, voltage)
    timeline = predict(run, current, voltage, generation=True)
    (kettle,) = timeline.intervals
    assert (kettle.label, kettle.start, kettle.end) == (
        "kettle",
        pytest.approx(2, abs=0.45),
        pytest.approx(5, abs=0.45),
    )
    assert timeline.measured_watts == pytest.approx(ONE_LOAD * 3 / 7 - 100, abs=2)
    assert timeline.unexplained_watts == pytest.approx(-100, abs=20)
    assert predict(run, -current, voltage, generation=True, flip=True) == timeline


def test_a_home_that_only_feeds_the_grid_has_no_appliances(run):
    timeline = predict(run, resistor(-3000), generation=True)
    assert (timeline.intervals, timeline.notes) == ([], [])
    assert timeline.measured_watts == timeline.unexplained_watts == pytest.approx(-3000, abs=1)


def test_evaluate_corrects_the_wiring_and_gathers_its_notes(models, run, tmp_path):
    voltage, current = home([("fan", 0, 9), ("kettle", 0, 9)], seconds=1.1)
    files = {f"reversed{n}": [voltage, -current] for n in range(5)}
    files |= {"swapped": [current, voltage], "right": [voltage, current]}
    files |= {f"dead{n}": [voltage / 9, current] for n in range(4)}
    for name, channels in files.items():
        write_audio(tmp_path / f"lab/{name}.flac", np.divide(channels, 400), RATE)
    rows = "".join(f"{name}.flac,fan+kettle,400,400\n" for name in files)
    (tmp_path / "lab/manifest.csv").write_text("file,labels,voltage_scale,current_scale\n" + rows)
    result = models("evaluate", run, "lab", "--json")
    assert (result["f1"], result["examples"]) == (1, 7)
    assert result["measured_watts"] == pytest.approx(2 * ONE_LOAD, abs=1)
    notes = sorted(note for note in result["notes"] if "of 11 files" in note)
    assert [note[:35] for note in notes] == [
        "1 of 11 files had voltage and curre",
        "4 of 11 files were left out (not ma",
        "5 of 11 files had a reversed probe,",
    ]
    assert models("evaluate", run, "lab", "--generation", "--json")["f1"] == pytest.approx(2 / 7)


def test_a_capture_of_a_few_cycles_gets_no_false_edge(run):
    voltage, current = home([("fan", 0, 9)], seconds=0.1)
    timeline = predict(run, current, voltage)
    assert [(i.label, i.start, i.end) for i in timeline.intervals] == [("fan", 0, 0.1)]
    assert timeline.measured_watts == pytest.approx(ONE_LOAD, rel=0.01)
