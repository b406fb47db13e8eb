from dataclasses import replace

import numpy as np
import pytest
import zarr

import sns_fast
from tests.support.signals import SMALL, UNVARIED, mains_angle, phasors, recordings, watts

TRAIN_ONLY = {"split": {"fractions": [1, 0, 0]}}


def appliance(envelope, *, seconds=4.0, noise=0.002, ripple=0.0):
    """The library of one resistive load whose RMS current follows `envelope(time)`."""
    angle, time = mains_angle(seconds=seconds), np.arange(round(10_000 * seconds)) / 10_000
    current = envelope(time) * 2**0.5 * np.cos(angle) + ripple * np.sin(2 * np.pi * 62.5 * time)
    current += np.random.default_rng(0).normal(0, noise, len(time))
    return sns_fast.normalize(sns_fast.Recording(325 * np.cos(angle), current, 10_000, "a", "a"))


def sustained(library, cycles=3000, walk=1, signature=0):
    recipe = sns_fast.Recipes([[signature]], [[0]], walk=[[walk]])
    return sns_fast.Renderer(library, 80 * cycles).current(recipe).reshape(-1, 80)


def steady_seconds(library):
    return library.steady.begin[0] / 4000, library.steady.end[0] / 4000


def test_an_inrush_is_played_once_and_never_again():
    library = appliance(lambda t: 1 + 5 * np.exp(-t / 0.2))
    begin, end = steady_seconds(library)
    assert begin == pytest.approx(0.2 * np.log(5 / 0.01), abs=0.1)  # settled to 1%
    assert end > 3.9
    played = sustained(library)
    assert np.array_equal(played[:190].ravel(), library[0][: 190 * 80])
    assert played[200:].std(axis=1) == pytest.approx(230 / 220, rel=0.012)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [([0.3, 5, 5, 5], (1, 4)), ([5, 5, 5, 0.3], (0, 3)), ([1.3, 1.3, 1.3, 1], (3, 4))],
    ids=["standby first", "standby last", "preheating"],
)
def test_the_final_state_is_the_steady_one_unless_it_is_standby(levels, expected):
    library = appliance(lambda t: np.array(levels)[t.astype(int)])
    assert steady_seconds(library) == pytest.approx(expected, abs=0.07)


def test_a_signature_that_never_settles_is_used_as_recorded():
    library = appliance(lambda t: 20 * np.exp(-t))
    assert steady_seconds(library) == (0, 0)
    train = sns_fast.plan(library, config=TRAIN_ONLY | {"mix": {"steady": 1}})["train"]
    assert (train.recipes().walk == -1).all()
    assert not sustained(library)[library.length[0] // 80 :].any()


def test_standby_after_work_that_never_settles_is_not_the_load():
    library = appliance(lambda t: np.where(t < 2, 12 * np.exp(-t), 0.2))
    assert steady_seconds(library) == (0, 0)


def test_a_drifting_level_wanders_and_never_jumps():
    library = appliance(lambda t: 2 + 0.004 * t, noise=0.0002)
    recorded, played = (
        np.abs(phasors(c)) for c in (library[0].reshape(-1, 80), sustained(library))
    )
    assert np.abs(np.diff(played)).max() < 0.1 * np.ptp(recorded)
    assert np.ptp(played[500:]) > 0.7 * np.ptp(recorded)


def test_a_ripple_that_is_no_harmonic_goes_on_in_phase():
    library = appliance(lambda t: 2 + 0 * t, ripple=0.2)
    spectrum = np.abs(np.fft.rfft(sustained(library, 1000).ravel())) / 40_000
    assert spectrum[1250] == pytest.approx(0.2 * 325 / 311, rel=0.02)


def test_the_walk_keeps_the_variation_and_has_no_period():
    library = appliance(lambda t: 2 + 0 * t, seconds=1.3, noise=0.05)
    recorded = phasors(library[0].reshape(-1, 80)).real
    played = phasors(sustained(library, 20_000)).real
    assert played.std() == pytest.approx(recorded.std(), rel=0.2)
    # The chance that a cycle comes again after a given time. A plain loop gives 1 at its period.
    assert max(np.mean(played[lag:] == played[:-lag]) for lag in range(1, 1000)) < 0.06
    assert not np.array_equal(sustained(library, walk=1), sustained(library, walk=2))


def test_real_loads_have_no_seams(real_library):
    """The bend of the waveform where two cycles meet, against that in the recording."""

    def bend(cycles):
        before, after = cycles[:-1, -2:], cycles[1:, :2]
        return np.sqrt(np.mean(np.diff(np.hstack([before, after]), 3) ** 2))

    steady, ratios = real_library.steady, []
    for index in np.flatnonzero(steady.end):
        recorded = real_library[index][steady.begin[index] : steady.end[index]].reshape(-1, 80)
        looped = sustained(real_library, 1000, signature=index)[steady.end[index] // 80 :]
        ratios.append(bend(looped) / bend(recorded))
        # A step back leaves out two cycles' drift, and a step of d bends a waveform by 2 d.
        drift = np.abs(np.diff(recorded[:, 0])).max()
        assert bend(looped) < 1.5 * bend(recorded) + 4 * drift
    assert len(ratios) > 0.98 * len(real_library)
    assert np.median(ratios) == pytest.approx(1, abs=0.05)
    assert np.quantile(ratios, 0.95) < 1.5


@pytest.fixture(scope="module")
def home():
    sources = recordings(dict.fromkeys("abcdef", 10))
    return sns_fast.plan(
        sources, config={"mix": UNVARIED | {"labels": list("bcde"), "gain": [0.9, 1.1]}}
    )


def test_the_default_mix_has_every_kind_of_load(home):
    recipes = home["train"].recipes()
    used = recipes.signature >= 0
    start, stop, gain, walk = (column[used] for column in recipes.columns[1:5])
    switching, starts, stops = 0.5 * 0.5, start > 0, stop < 20_000
    shares = [
        np.mean(kind & (walk >= 0))
        for kind in (~starts & ~stops, starts & ~stops, ~starts & stops, starts & stops)
    ]
    expected = [1 - switching, *np.array([3, 3, 1]) / 8 * switching]
    assert shares == pytest.approx(expected, abs=0.01)
    assert np.mean(walk < 0) == pytest.approx(switching / 8, abs=0.01)
    assert (np.minimum(stop, 20_000) - np.maximum(start, 0)).min() == 4000
    assert len(np.unique(stop[stops] % 80)) == 80
    assert np.quantile(gain, [0, 0.5, 1]) == pytest.approx([0.9, 1, 1.1], abs=0.003)
    assert np.mean(~home["train"][:].labels.any(axis=1)) == pytest.approx(0.02, abs=0.005)


def test_several_devices_of_one_label_are_other_devices_and_their_power_adds(home):
    library, train, several = home.library, home["train"], 0
    for index, example in enumerate(train[n] for n in range(300)):
        signatures = example.signature[example.signature >= 0]
        assert len(set(library.device[signatures])) == len(signatures)
        several += np.bincount(library.label[signatures], minlength=4)[:4].max() > 1
        loads = train.loads(index)
        assert np.array_equal(sum(loads.values(), np.zeros(20_000)), example.current)
        powers = [watts(loads[name]) if name in loads else 0 for name in home.labels]
        assert example.power == pytest.approx(powers, abs=0.02)
    assert several > 60


def test_background_loads_are_of_other_labels_and_of_the_same_split(home):
    assert (home.labels, home.library.labels) == (list("bcde"), list("bcdeaf"))
    for side, split in enumerate(home.values()):
        signature = split.recipes().signature
        assert (home.signature_split[signature[signature >= 0]] == side).all()
        background = (signature >= 0) & (home.library.label[signature] >= 4)
        assert set(background.sum(axis=1)) == {0, 1, 2}
        assert not background[:, :-2].any()
        assert split[:].labels.shape[1] == 4


def test_a_device_with_two_labels_is_never_on_twice():
    sources = [replace(r, device="one") for r in recordings({"a": 2, "b": 2})]
    recipes = sns_fast.plan(sources, config=TRAIN_ONLY | {"mix": {"labels": ["a"], "empty": 0}})
    assert ((recipes["train"].recipes().signature >= 0).sum(axis=1) == 1).all()


def test_a_background_that_cannot_be_split_names_the_way_out():
    sources = [*recordings({"a": 3}), replace(recordings({"a": 1, "b": 1})[1], device=None)]
    with pytest.raises(sns_fast.ConfigError, match=r"mix\.background = 0"):
        sns_fast.plan(sources, config={"mix": {"labels": ["a"]}})


def test_a_store_keeps_its_background_also_as_a_source(library, tmp_path):
    config = SMALL | {"mix": SMALL["mix"] | {"labels": ["kettle", "laptop"]}}
    summary = sns_fast.generate(tmp_path / "s", library, config=config)
    stored, planned = sns_fast.open_dataset(tmp_path / "s"), sns_fast.plan(library, config=config)
    assert stored.labels == summary.labels == ["kettle", "laptop"]
    assert np.array_equal(stored["test"][:].current, planned["test"][:].current)
    assert sns_fast.verify(tmp_path / "s")
    root = zarr.open_group(tmp_path / "s")
    names = np.array(root.attrs["labels"] + root.attrs["background"])[root["signatures/label"][:]]
    assert names.tolist() == [recording.label for recording in stored.library.kept]
    assert sns_fast.plan(tmp_path / "s").labels == ["kettle", "laptop"]


def test_steady_windows_have_no_edge(home):
    config = {"mix": {"steady": 1, "empty": 0}}
    train = sns_fast.plan(home.library, config=config, examples=200)["train"]
    timelines = train.timelines(slice(None))
    assert np.array_equal(timelines.steady, timelines.label >= 0)
    rms = train[:].current.reshape(200, -1, 80).std(axis=2)
    assert (np.ptp(rms, axis=1) < 0.005 * rms.mean(axis=1)).all()
    mixed = home["train"].timelines(slice(500))
    assert np.array_equal(mixed.steady, (mixed.on == 0) & (mixed.off == 5))


def test_a_window_of_ten_minutes(library, tmp_path):
    config = {"mix": {"window": 600, "steady": 1, "loads": [3], "empty": 0}}
    sns_fast.generate(tmp_path / "long", library, config=config, examples=3)
    assert sns_fast.verify(tmp_path / "long")
    train = sns_fast.open_dataset(tmp_path / "long")["train"]
    assert train.timelines(0).off.max() == 600
    assert train.timelines(0).power.sum(axis=1).mean() == pytest.approx(watts(train[0].current))


def test_the_paper_preset_has_none_of_this(library):
    config = {"mix": {"labels": library.labels[:5]}}
    dataset = sns_fast.plan(library, preset="paper", config=config, examples=500)
    recipes = dataset["train"].recipes()
    assert dataset.library.labels == dataset.labels
    assert (recipes.walk == -1).all()
    assert (recipes.gain == 1).all()
    assert np.array_equal((recipes.signature >= 0).sum(1), dataset["train"][:].labels.sum(1))
