"""A label that is on means that its appliance works."""

import numpy as np
import pytest

import sns_fast
from tests.support.signals import mains_angle, phasors

RATE = 2000
ALONE = {"empty": 0, "further_devices": 0, "background": 0, "variety": 0}
TRAIN_ONLY = {"split": {"fractions": [1, 0, 0]}, "mix": ALONE}


def recording(*states, label="a", device="a", seed=0):
    """Each state is its seconds, its watts (a number, or a function of time) and its var."""
    steps = []
    for seconds, watts, *var in states:
        time = np.arange(round(seconds * RATE)) / RATE
        steps.append((watts(time) if callable(watts) else watts + 0 * time) - 1j * sum(var))
    power = np.concatenate(steps)
    angle = mains_angle(rate=RATE, seconds=len(power) / RATE)
    current = (power * np.exp(1j * angle)).real / 155.5
    current += np.random.default_rng([seed, len(power)]).normal(0, 0.002, len(power))
    return sns_fast.Recording(311 * np.cos(angle), current, RATE, label, device)


def steady_watts(library, index=0):
    stretch = library[index][library.steady.begin[index] : library.steady.end[index]]
    return 155.5 * phasors(stretch.reshape(-1, 80)).real.mean() if len(stretch) else None


def tumbling(time):
    return 200 + 80 * np.sin(25 * time) + 60 * time


WARM_UP, COOKING, TURNING = (2, 160, 580), (3, 1150, 400), (3, 40, 20)


@pytest.mark.parametrize(
    ("states", "least"),
    [
        ([(2, tumbling), (6, 0.5, 40)], 100),
        ([(2, tumbling), (6, 30)], 100),
        ([(6, 30), (2, tumbling)], 100),
        ([(1.1, 900), (8, 35)], 800),
        ([(1.1, 300), (8, 28)], 250),
        ([(6, 50), (1.2, 400), (6, 50)], 350),
        ([(1.5, 900), (7, 30), (1.5, 900)], 800),
        ([WARM_UP, COOKING], 1000),
        ([TURNING, WARM_UP, COOKING, TURNING], 1000),
    ],
)
@pytest.mark.parametrize("sustain", [True, False])
def test_each_window_shows_a_second_of_work(states, least, sustain):
    config = TRAIN_ONLY | {"mix": ALONE | {"sustain": sustain}}
    dataset = sns_fast.plan(recording(*states), config=config, examples=300)
    power = dataset["train"].timelines(slice(None)).power[:, 0]
    assert (power > 0.8 * least).sum(axis=1).min() >= 48
    assert (steady_watts(dataset.library) or least) >= least
    assert dataset.library.kept[0].marks == ("partly standby",)


@pytest.mark.parametrize(
    ("states", "watts"),
    [
        ([(0.3, 1300), (0.8, 800), (3, 110, 90)], 110),
        ([(3, 110, 90), (0.8, 800), (3, 110, 90)], None),
        ([(3, 22), (3, 45)], 45),
        ([(0.04, 2000), (3, 25)], 25),
        ([(4, lambda time: 900 - 800 * (time * 50 // 2 % 2))], None),
        ([(4, 0, 80)], None),
    ],
    ids=["a fridge starts", "it restarts", "a laptop", "an inrush", "bursts", "a capacitor"],
)
def test_a_lower_level_is_not_always_standby(states, watts):
    library = sns_fast.normalize(recording(*states))
    if states[0][1] != 110:
        assert "partly standby" not in library.kept[0].marks
    assert "only standby" not in library.kept[0].marks
    if watts:
        assert steady_watts(library) == pytest.approx(watts, rel=0.01)


def test_a_warm_up_that_the_recording_cuts_off_is_not_sustained():
    library = sns_fast.normalize(recording(WARM_UP, (0.1, 500, 500)))
    assert steady_watts(library) is None


@pytest.mark.parametrize("device", ["a", "another", None])
@pytest.mark.parametrize("idle", [[TURNING], [WARM_UP], [TURNING, WARM_UP], [(0.2, 1150), TURNING]])
def test_a_recording_of_mere_standby_is_known_by_the_others(idle, device):
    sources = [recording(TURNING, WARM_UP, COOKING), recording(*idle, device=device, seed=1)]
    sources.append(recording(TURNING, label="lamp", device="lamp", seed=2))
    library = sns_fast.normalize(sources)
    (at,) = [n for n, outcome in enumerate(library.kept) if "only standby" in outcome.marks]
    assert (library.kept[at].file, steady_watts(library, at)) == ("recording 1", None)
    dataset = sns_fast.plan(library, config=TRAIN_ONLY, split_by="recording")
    assert [o.reason for o in dataset.library.recordings] == [None, None, "standby"]
    assert np.array_equal(dataset.library[1], library[2])


def test_a_low_setting_and_a_small_device_are_work():
    sources = [
        recording((2, 1500), seed=1),
        recording((2, 190), seed=2),
        recording((2, 30), device="small", seed=3),
        recording((2, 30), seed=4),
    ]
    kept = sns_fast.normalize(sources).kept
    assert [o.file for o in kept if o.marks] == ["recording 3"]


def test_the_paper_preset_keeps_standby():
    sources = [recording(TURNING, WARM_UP, COOKING), recording(TURNING, seed=1)]
    config = TRAIN_ONLY | {"mix": {"loads": [1]}}
    for source in (sources, sns_fast.normalize(sources)):
        library = sns_fast.plan(source, preset="paper", config=config, examples=1).library
        assert len(library) == 2
        assert library.on.all()


def test_real_microwaves_cook_whenever_they_are_on(real_library):
    config = {"mix": ALONE | {"labels": ["microwave"]}}
    dataset = sns_fast.plan(real_library, config=config, split_by="recording", examples=2000)
    library = dataset.library
    assert sum(o.file.startswith("woehrl") for o in library.kept) == 21
    assert min(steady_watts(library, n) or 400 for n in range(len(library))) >= 400
    for split in dataset.values():
        power = split.timelines(slice(None)).power[:, 0]
        assert (power > 250).sum(axis=1).min() >= 48
