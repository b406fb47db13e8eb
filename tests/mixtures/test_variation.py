"""Loads that are changed as they are rendered, into those of other grids and other devices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
import sns_models
from tests.support.recipes import as_recipes, varied_recipes
from tests.support.signals import UNVARIED, mains_angle, phasors, small_library, watts


@given(slots=varied_recipes, cycles=st.integers(1, 300), data=st.data())
def test_a_varied_mixture_is_the_sum_of_its_loads_bit_for_bit_in_any_order(slots, cycles, data):
    renderer = sns_fast.Renderer(small_library(), 80 * cycles)
    mixture, loads = renderer.current(as_recipes(slots))[0], renderer.loads(as_recipes(slots))[0]
    assert np.array_equal(loads * 8192, np.rint(loads * 8192))
    assert np.array_equal(loads.sum(axis=0, dtype=np.float64), mixture)
    shuffled = as_recipes(data.draw(st.permutations(slots)))
    assert renderer.current(shuffled).tobytes() == mixture.tobytes()


@given(slots=varied_recipes, cycles=st.integers(1, 300))
def test_targets_and_timelines_have_the_power_of_the_changed_loads(slots, cycles):
    library, recipes = small_library(), as_recipes(slots)
    renderer = sns_fast.Renderer(library, 80 * cycles)
    (loads,), (power,) = renderer.loads(recipes), renderer.targets(recipes)[1]
    rounding = 311 * 2 / np.pi * 2**-14 + 1e-3
    by_cycle = np.array([[watts(cycle) for cycle in load.reshape(-1, 80)] for load in loads])
    assert renderer.timelines(recipes).power[0] == pytest.approx(by_cycle, rel=1e-5, abs=rounding)
    by_label = np.bincount(library.label[recipes.signature[0]], by_cycle.mean(axis=1), 16)
    assert power == pytest.approx(by_label, rel=1e-5, abs=rounding * len(slots))


@pytest.fixture(scope="module")
def toy():
    """Three devices that draw the harmonics 1, 2 and 3 and pause for a second. Two labels."""
    angle = mains_angle(rate=4000, seconds=4, phase=0)
    shape = 2 * np.cos(angle - 0.3) + 0.5 * np.cos(2 * angle) + np.cos(3 * angle + 1)
    running = np.abs(np.arange(len(angle)) / 4000 - 1.5) > 0.5
    noise = np.random.default_rng(0).normal(0, 0.001, (6, len(angle)))
    return sns_fast.normalize(
        sns_fast.Recording(
            311 * np.cos(angle), (1 + n / 9) * shape * running + noise[n], 4000, "ab"[n % 2], str(n)
        )
        for n in range(6)
    )


def changed(library, count=2000, **columns):
    """The factors by which many changes multiply harmonics 1 to 3 of the first signature."""
    shape = (count, 1)
    columns = {name: np.broadcast_to(values, count)[:, None] for name, values in columns.items()}
    recipes = sns_fast.Recipes(np.zeros(shape, int), np.full(shape, -800), **columns)
    cycles, recorded = sns_fast.Renderer(library, 80).current(recipes), library[0][None, 800:880]
    return np.array([phasors(cycles, n) / phasors(recorded, n) for n in (1, 2, 3)])


def test_another_device_differs_in_each_harmonic_and_half_have_their_plug_reversed(toy):
    first, second, third = changed(toy, variant=np.arange(2000), variety=1.0)
    assert first == pytest.approx(np.ones(2000), abs=1e-3)
    assert np.log(np.abs(third)).std() == pytest.approx(0.2, abs=0.02)
    assert np.angle(third).std() == pytest.approx(np.hypot(0.2, 3 * 0.05), abs=0.02)
    assert np.mean(second.real < 0) == pytest.approx(0.5, abs=0.04)


@pytest.fixture(scope="module")
def kinds():
    """A heater of 10 A, a lamp of 0.4 A and a rectifier, each with three takes."""
    angle = mains_angle(rate=4000, phase=0)
    pulse = np.sign(np.cos(angle)) * 50 * np.maximum(np.abs(np.cos(angle)) - 0.97, 0)
    currents = {"heater": 10 * np.cos(angle), "lamp": 0.4 * np.cos(angle), "rectifier": pulse}
    rng = np.random.default_rng(0)
    return sns_fast.normalize(
        sns_fast.Recording(311 * np.cos(angle), current + rng.normal(0, 1e-3, 8000), 4000, label)
        for label, current in currents.items()
        for _ in range(3)
    )


def on_grids(library, label, first_variant=0):
    """The harmonics of one signature as recorded, and of its cycle on each of 2,000 grids."""
    index, grids = (
        library.label.tolist().index(library.labels.index(label)),
        np.arange(2000)[:, None],
    )
    recipes = sns_fast.Recipes(
        0 * grids + index, 0 * grids - 800, grid=grids, variant=grids + first_variant
    )
    cycles = sns_fast.Renderer(library, 80).current(recipes)
    return np.fft.rfft(library[index][800:880]) / 40, np.fft.rfft(cycles) / 40


def test_a_pulse_moves_and_narrows_with_the_crest_which_the_loads_of_a_grid_share(kinds):
    recorded, first = on_grids(kinds, "rectifier", 5000)
    second = on_grids(kinds, "rectifier", 9000)[1]
    one, other = (np.log(varied[:, [1, 7]] / recorded[[1, 7]]) for varied in (first, second))
    shift = one[:, 1].imag / 7
    assert shift.std() == pytest.approx(np.hypot(0.03, 0.02), rel=0.1)
    assert np.corrcoef(shift, one[:, 0].imag)[0, 1] > 0.9
    assert np.corrcoef(shift, other[:, 1].imag)[0, 1] == pytest.approx(9 / 13, abs=0.08)
    assert np.corrcoef(one[:, 1].real, other[:, 1].real)[0, 1] > 0.4
    assert np.abs(one[:, 0].real).max() < 1e-3


def test_a_sensors_errors_count_for_more_in_a_small_load_and_leave_the_power(kinds):
    def errors(label, first_variant=5000):
        recorded, varied = on_grids(kinds, label, first_variant)
        assert varied[:, 1].real == pytest.approx(recorded[1].real, rel=1e-3)
        return (varied - recorded)[:, 2] / recorded[1]

    heater, lamp = errors("heater"), errors("lamp")
    assert np.median(np.abs(heater)) == pytest.approx(0.006, abs=0.002)
    assert np.median(np.abs(lamp)) == pytest.approx(0.022, abs=0.005)
    # Half of a heater's error is the curve of the sensor, which all loads of a grid go through.
    assert np.corrcoef(heater.real, errors("heater", 9000).real)[0, 1] == pytest.approx(
        0.5, abs=0.1
    )


def test_a_heaters_power_follows_the_voltage_and_a_rectifiers_its_work(kinds):
    config = {"split": {"by": "recording"}, "mix": {"variety": 0, "further_devices": 0}}
    recipes = sns_fast.plan(kinds, config=config)["train"].recipes()
    sizes = np.full((len(recipes), 3), np.nan)
    rows, slots = np.nonzero(recipes.signature >= 0)
    sizes[rows, kinds.label[recipes.signature[rows, slots]]] = np.log(recipes.gain[rows, slots])
    heater, lamp, rectifier = sizes.T
    heating = ~np.isnan(heater)
    assert np.nanstd(heater) == pytest.approx(np.hypot(2 * 0.008, 0.007), rel=0.1)
    assert np.nanstd(rectifier) == pytest.approx(0.127, rel=0.1)
    both = heating & ~np.isnan(lamp)
    assert np.corrcoef(heater[both], lamp[both])[0, 1] > 0.6
    # 10 A through 0.3 ohms on average take 1% from the voltage, and 2% from a lamp's power.
    assert np.nanmean(lamp[heating]) == pytest.approx(-2 * 10 * 0.3 / 311, abs=0.002)
    assert np.nanmean(lamp[~heating]) == pytest.approx(0, abs=0.002)
    assert np.nanmean(rectifier[heating]) == pytest.approx(0, abs=0.01)


def test_a_change_is_alike_in_every_cycle_and_leaves_a_pause_silent(toy):
    recipes = sns_fast.Recipes([[0]], [[0]], grid=[[5]], variant=[[7]], variety=[[2]])
    cycles = sns_fast.Renderer(toy, 15_200).current(recipes).reshape(-1, 80)
    assert np.abs(cycles[5] - toy[0][400:480]).max() > 0.1
    assert np.abs(cycles[np.r_[5:45, 105:190]] - cycles[5]).max() < 0.01
    assert np.abs(cycles[55:95]).max() < 0.01


@pytest.mark.parametrize(("by", "deviation"), [("device", 0.4), ("recording", 0.4 / 19**0.5)])
def test_only_training_has_devices_of_other_sizes(library, by, deviation):
    dataset = sns_fast.plan(library, split_by=by, config={"mix": {"grids": False}})
    for split in (*dataset.values(), dataset.fresh(5000)):
        recipes, expected = split.recipes(), deviation if split.name == "train" else 0
        sizes = np.log(recipes.gain[recipes.signature >= 0])
        assert sizes.std() == pytest.approx(expected, abs=0.01)


def test_every_example_has_a_grid_of_its_own(library):
    dataset = sns_fast.plan(library)
    seen = []
    for split in (*dataset.values(), dataset.fresh(5000)):
        recipes = split.recipes()
        used = recipes.signature >= 0
        grids = recipes.grid.max(axis=1)
        assert np.array_equal(recipes.grid, np.where(used, grids[:, None], -1))
        seen += grids[used.any(axis=1)].tolist()
        assert recipes.variety.any() == (split.name == "train")
    assert min(seen) >= 0
    assert len(set(seen)) > 0.999 * len(seen)


def test_varying_changes_neither_the_loads_of_an_example_nor_their_times(library):
    varied, plain = (
        sns_fast.plan(library, config={"mix": m})["train"][:50] for m in ({}, UNVARIED)
    )
    for name in ("signature", "start", "stop", "walk", "labels"):
        assert np.array_equal(getattr(varied, name), getattr(plain, name))
    assert np.array_equal((varied.current != plain.current).any(axis=1), plain.labels.any(axis=1))


def test_loads_near_the_range_of_exact_sums_are_never_varied_past_it():
    angle = mains_angle(rate=4000)
    noise = np.random.default_rng(0).normal(0, 0.01, (6, len(angle)))
    sources = [
        sns_fast.Recording(311 * np.cos(angle), 150 * np.cos(angle) + noise[n], 4000, "abcdef"[n])
        for n in range(6)
    ]
    config = {"split": {"by": "recording", "fractions": [1, 0, 0]}}
    config["mix"] = {"variety": 4, "window": 1.0, "examples": 500}
    examples = sns_fast.plan(sources, config=config)["train"][:]
    assert examples.variety.any()
    assert np.abs(examples.current).max() < 2048


def test_fresh_batches_vary_as_their_store_does_unless_told_otherwise(library):
    default, paper = (sns_fast.plan(library, preset=p, examples=40) for p in ("default", "paper"))

    def current(dataset, **options):
        batch = sns_models.Mixtures(dataset, fresh=True, timelines=True, **options).batch(range(40))
        expected = [watts(current) for current in batch["current"].numpy()]
        assert batch["power"].sum(1).tolist() == pytest.approx(expected, abs=0.05)
        assert batch["load_power"].sum(1).mean(1).tolist() == pytest.approx(expected, abs=0.05)
        return batch["current"].numpy().tobytes()

    assert current(default) == current(default, variety=1) != current(default, variety=0)
    assert current(paper) == current(paper, variety=0) != current(paper, variety=1)
    with pytest.raises(sns_fast.ConfigError, match="fresh"):
        sns_models.Mixtures(default, variety=1)


def test_the_noise_of_a_steady_mixture_hardly_tells_how_many_loads_it_has():
    angle, rng = mains_angle(rate=4000), np.random.default_rng(0)
    sources = [
        sns_fast.Recording(311 * np.cos(angle), np.cos(angle) + rng.normal(0, 0.01, 8000), 4000, n)
        for n in "abcd"
    ]

    def noise(loads, **mix):
        mix |= {"loads": loads, "steady": 1, "window": 2.0, "empty": 0, "examples": 400}
        config = {"split": {"by": "recording", "fractions": [1, 0, 0]}, "mix": mix | {"variety": 0}}
        cycles = sns_fast.plan(sources, config=config)["train"][:].current.reshape(400, -1, 80)
        assert cycles.mean(axis=1).std(axis=1) == pytest.approx(loads / 2**0.5, rel=0.1)
        # That of the fundamental, since a load's own swings in size are left as they are.
        return np.fft.rfft(cycles)[..., 1].real.std(axis=1)

    # A measured mixture has the noise of one recording, whatever its loads.
    measured = np.median(noise(1, grids=False))
    assert np.median(noise(4, grids=False)) == pytest.approx(2 * measured, rel=0.1)
    one, four = (np.mean(np.abs(np.log(noise(loads) / measured) + 0.2) < 0.2) for loads in (1, 4))
    assert four > 0.1
    assert one / four == pytest.approx(1, abs=0.4)


def test_a_loads_own_swings_in_size_are_not_scaled_as_noise():
    angle, rng = mains_angle(rate=4000, phase=0), np.random.default_rng(0)
    current = np.cos(angle) * np.repeat(rng.uniform(1.96, 2.04, 100), 80)
    current += rng.normal(0, 0.002, 8000)
    library = sns_fast.normalize(sns_fast.Recording(311 * np.cos(angle), current, 4000, "a"))
    zeros, grids = np.zeros((50, 1), int), np.arange(50)[:, None]
    recipes = sns_fast.Recipes(zeros, zeros - 800, walk=zeros, grid=grids, variant=grids + 99)
    cycles = sns_fast.Renderer(library, 6400).current(recipes).reshape(-1, 80)
    swings = phasors(cycles).real.reshape(50, 80).std(axis=1)
    assert swings == pytest.approx(np.full(50, 0.08 / 12**0.5), rel=0.15)


@pytest.mark.parametrize("variant", [-(2**31), -12345, -1, 0, 2**31 - 1])
def test_a_variant_is_the_same_seed_in_any_integer_type(variant):
    assert sns_fast.Recipes([[0]], [[0]], variant=[[variant]]).variant[0, 0] == variant
