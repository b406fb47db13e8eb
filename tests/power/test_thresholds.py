import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import sns_fast
from sns_fast import Rule, fit_auto, levels_of, status_of, two_means
from sns_fast.toolkit import fit_rules
from tests.power.conftest import assert_equal, steady, write_channels

NAN = np.nan
values = st.lists(st.integers(0, 3000).map(float), min_size=2, max_size=40)
series = st.lists(
    st.sampled_from([0.0, 0.0, 5.0, 80.0, 80.0, 2000.0, NAN]), min_size=1, max_size=60
).map(np.array)
rules = st.builds(Rule, st.sampled_from([5, 50, 1000]), st.integers(0, 400), st.integers(0, 400))


def both(power):
    clusters = two_means(power)
    return np.array([clusters.middle_point().threshold, clusters.variance_sensitive().threshold])


def runs(status):
    return [
        (key, len(list(group))) for key, group in itertools.groupby(np.nan_to_num(status, nan=-1))
    ]


@given(power=st.lists(st.integers(0, 3000).map(float), min_size=2, max_size=9))
def test_the_clustering_equals_brute_force(power):
    power, clusters = np.array(power), two_means(power)
    assume(np.ptp(power))

    def spread(high):
        return sum(part.var() * len(part) for part in (power[high], power[~high]))

    best = min(
        spread(np.array(high))
        for high in itertools.product([False, True], repeat=len(power))
        if len(set(high)) == 2
    )
    high = power >= clusters.middle_point().threshold
    assert spread(high) == pytest.approx(best, abs=1e-6)
    found = [clusters.low, clusters.high, clusters.low_spread, clusters.high_spread]
    assert found == pytest.approx(
        [power[~high].mean(), power[high].mean(), power[~high].std(), power[high].std()]
    )


@given(
    power=values, scale=st.sampled_from([0.25, 2, 64]), shift=st.integers(-500, 500), data=st.data()
)
def test_thresholds_lie_between_the_centroids_follow_scale_and_shift_and_ignore_order(
    power, scale, shift, data
):
    power = np.array(power) + np.sqrt(np.arange(len(power))) / 7  # no two splits are equally good
    clusters, thresholds = two_means(power), both(power)
    assume(np.ptp(power) > 1)
    assert (clusters.low < thresholds).all()
    assert (thresholds <= clusters.high + 1e-9).all()
    assert both(power * scale + shift) == pytest.approx(thresholds * scale + shift, abs=1e-6)
    assert both([*data.draw(st.permutations(power.tolist())), NAN]) == pytest.approx(thresholds)


@given(power=values)
def test_vs_equals_mp_at_equal_spreads(power):
    middle, sensitive = both(np.concatenate([power, np.add(power, 50_000)]))
    assert sensitive == pytest.approx(middle)


def test_equations_3_and_4():
    assert both([0, 2, 97, 103]) == pytest.approx([50.5, 1 + 99 / 4])


@given(power=series, rule=rules)
def test_at_leaves_nothing_short_is_idempotent_and_bridges_no_missing_data(power, rule):
    status = status_of(power, rule, period=60)
    found = runs(status)
    assert all(60 * length >= rule.min_on for key, length in found if key == 1)
    inner = [
        middle
        for before, middle, after in zip(found, found[1:], found[2:], strict=False)
        if before[0] == after[0] == 1
    ]
    assert all(60 * length >= rule.min_off for key, length in inner if key == 0)
    assert_equal(status_of(status, Rule(0.5, rule.min_off, rule.min_on), period=60), status)
    assert np.array_equal(np.isnan(status), np.isnan(power))
    cuts = np.flatnonzero(np.isnan(power))
    assert_equal(np.concatenate([status_of(part, rule) for part in np.split(power, cuts)]), status)
    assert_equal(
        status_of(power, Rule(rule.threshold)),
        np.where(np.isnan(power), NAN, power >= rule.threshold),
    )


@pytest.mark.parametrize("repeat", [1, 10])
def test_gaps_are_bridged_before_runs_are_dropped_at_any_period(repeat):
    power, expected = (
        np.repeat(list(map(int, text)), repeat) for text in ("0110110011000111", "0111110000000111")
    )
    assert_equal(status_of(power, Rule(1, 120, 180), period=60 / repeat), expected)


@given(power=series)
def test_auto_is_never_worse_than_mp_or_vs(power):
    assume(np.isfinite(power).any())
    errors = {
        m: levels_of(power, status_of(power, rule)).intrinsic_error
        for m, rule in fit_rules(power).items()
    }
    assert errors["auto"] <= min(errors["mp"], errors["vs"]) + 1e-9


def test_auto_comes_close_to_an_exhaustive_search():
    rng = np.random.default_rng(0)
    power = np.repeat(rng.choice([0, 0, 0, 150, 300, 450], 60), rng.integers(1, 12, 60)) * 1.0
    power += rng.exponential(70, len(power))

    def error(rule):
        return levels_of(power, status_of(power, rule)).intrinsic_error

    everything = itertools.product(power, (0, 120, 180, 300), (0, 120, 180, 300))
    assert error(fit_auto(power)) <= 1.01 * min(error(Rule(*values)) for values in everything)
    assert error(fit_auto(power)) < error(two_means(power).middle_point())


@pytest.mark.parametrize("level", [0.0, 0.1, 70.0])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_constant_series_is_never_on(level, dtype):
    power = np.full(50, level, dtype)
    for rule in fit_rules(power).values():
        levels = levels_of(power, status_of(power, rule))
        assert (levels.on_share, levels.intrinsic_error) == (0, pytest.approx(0))
        assert levels.reconstruct([0, 1]) == pytest.approx([level] * 2)


def test_exact_zeros_are_off_under_vs():
    power = [0, 0, 0, 90, 110]
    assert status_of(power, two_means(power).variance_sensitive()).tolist() == [0, 0, 0, 1, 1]


def test_reconstruction_and_its_error():
    levels = levels_of([0, 2, 90, 110, NAN], [0, 0, 1, 1, 1])
    assert (levels.off_power, levels.on_power, levels.intrinsic_error, levels.on_share) == (
        1,
        100,
        5.5,
        0.5,
    )
    assert_equal(levels.reconstruct([1, 0, NAN]), [100, 1, NAN])


def test_the_check_values_of_house_2(cli, ukdale):
    report = cli("power", "thresholds", ukdale, "--house", 2, "--json")
    for name, expected in {
        "dishwasher": [981.9, 248.2],
        "fridge": [49.5, 40.0],
        "washing_machine": [935.9, 112.9],
    }.items():
        methods = report["appliances"][name]
        assert [methods[m]["threshold"] for m in ("mp", "vs")] == pytest.approx(expected, abs=0.15)
        assert methods["auto"]["intrinsic_error"] == min(
            m["intrinsic_error"] for m in methods.values()
        )
    assert report["centroids"]["washing_machine"] == pytest.approx([1.85, 1869.9], abs=0.06)


def test_the_command_takes_rules_a_share_and_draws(cli, simulated, tmp_path):
    options = ("--appliance", "kettle,fridge", "--at", "Water kettle=500,0,2", "--fit", 0.8)
    report = cli("power", "thresholds", simulated, *options, "--json")["appliances"]
    assert [report["kettle"]["at"][key] for key in ("threshold", "min_off", "min_on")] == [
        500,
        0,
        120,
    ]
    assert report["fridge"]["at"]["threshold"] == 50
    assert report["fridge"]["mp"]["later_on_share"] == pytest.approx(
        report["fridge"]["mp"]["on_share"], abs=0.03
    )
    assert "simulated" in cli("power", "thresholds", simulated, *options, "--plots", "plots")
    assert sorted(path.name for path in (tmp_path / "plots").iterdir()) == [
        "1-fridge.png",
        "2-kettle.png",
    ]


def test_redd_house_5_gives_the_papers_row(cli, data):
    house = cli("power", "concurrency", data / "redd", "--json")["houses"]["house_5"]
    assert house["percent"] == pytest.approx([0.01, 59.18, 39.90, 0.91], abs=0.05)
    assert house["max"] == 13


def test_concurrency_follows_the_papers_rules(cli, tmp_path):
    channels = [
        ("aggregate", steady(900, 0, 600)),
        ("fridge", [*steady(80, 60, 120), (120, 0), (300, 80), (400, 0)]),
        ("tv", [*steady(6, 0, 180), (180, 5)]),
        ("kettle", [*steady(15, 0, 90), *steady(2000, 90, 102), (102, 0)]),
    ]
    write_channels(tmp_path / "set/house_1", channels)
    (tmp_path / "set/metadata").mkdir()
    (tmp_path / "set/metadata/building1.yaml").write_text(
        "appliances:\n- {meters: [4], on_power_threshold: 1000}"
    )
    assert sns_fast.count_concurrency(tmp_path / "set").houses["house_1"].seconds == [121, 48, 12]
    assert sns_fast.count_concurrency(tmp_path / "set", appliances=["TV"]).houses[
        "house_1"
    ].seconds == [180]
    cli("power", "import", "set", "--out", "s", "--end", "2014-05-13T16:57")
    report = cli(
        "power", "concurrency", "s", "--appliance", "fridge,tv", "--plot", "c.png", "--json"
    )
    assert report["houses"]["house_1"]["seconds"] == [120, 60]
    chosen = sns_fast.count_concurrency("s", config={"appliances": ["tv"]})
    assert chosen.houses["house_1"].seconds == [180]
    assert (tmp_path / "c.png").exists()
