"""A house's readings are known again from marks that hold none of them."""

from dataclasses import replace

import numpy as np
import pytest

import sns_fast
from sns_fast import Household
from sns_models.power.marks import Comparison, compare, marks_of

DAY = 86_400


def against(house, known):
    return compare(house, {"known": marks_of(known)})["known"]


def held(watts, minutes, first=0):
    """As a slower meter would give it, imported at one minute."""
    means = watts[first:][: (len(watts) - first) // minutes * minutes].reshape(-1, minutes).mean(1)
    return np.concatenate([watts[:first], np.repeat(means, minutes)])


@pytest.fixture(scope="module")
def houses(simulated):
    return dict(sns_fast.open_households(simulated))


def test_marks_tell_nothing_of_the_watts(houses):
    house = houses["house_1"]
    whole = replace(house, aggregate=house.aggregate.round())
    assert marks_of(whole) == marks_of(replace(house, aggregate=4 * whole.aggregate))
    upside_down = marks_of(replace(house, aggregate=-whole.aggregate))
    assert [marks.turns for marks in upside_down] == [marks.turns for marks in marks_of(whole)]


COPIES = {
    "scaled": lambda watts: (0.93 * watts + 40).round(),
    "in kW": lambda watts: (watts / 1000).round(2),
    "noisy": lambda watts: watts + np.random.default_rng(0).normal(0, 20, len(watts)),
    "stamped at the middle": lambda watts: (watts + np.roll(watts, 1)) / 2,
    "every fifth": lambda watts: np.repeat(watts[::5], 5),
    "7 minutes": lambda watts: held(watts, 7, 3),
    "half hours": lambda watts: held(watts, 30),
    "hours": lambda watts: held(watts, 60),
}


@pytest.mark.parametrize("lag", [0, -8 * 3600, 19_800])
@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_is_found_in_any_time_zone(houses, copy, lag):
    house = houses["house_2"]
    other = Household(house.start + lag, 60, COPIES[copy](house.aggregate), {})
    (found,) = against(other, house).lags
    assert found == pytest.approx(lag, abs=300)


def test_one_day_is_found_at_any_date_among_anothers(houses):
    known, other = houses["house_2"], houses["house_1"]
    watts = other.aggregate.copy()
    watts[20_011 : 20_011 + 1440] = 1.1 * known.aggregate[7003 : 7003 + 1440]
    lag = other.start + 20_011 * 60 - (known.start + 7003 * 60)
    assert against(replace(other, aggregate=watts), known).lags == [lag]


def test_other_readings_differ_only_on_the_same_dates(houses):
    known, other = houses["house_2"], houses["house_1"]
    assert against(replace(other, start=known.start + 9 * DAY), known) == Comparison([], True)
    assert against(replace(other, start=known.start + 99 * DAY), known) == Comparison([], False)


def test_two_homes_whose_fridges_keep_one_rhythm_are_not_one():
    def home(seed):
        minutes = np.arange(10 * 1440)
        watts = np.random.default_rng(seed).normal(100, 2, len(minutes)) + 90 * (minutes % 40 < 15)
        return Household(0, 60, watts, {})

    assert not against(home(0), home(1)).lags


def test_each_of_refits_houses_is_known_by_one_day_and_told_from_the_others(data, tmp_path):
    for period in (8, 60):
        sns_fast.import_power(data / "refit-day", tmp_path / str(period), period=period)
    known = {n: marks_of(house) for n, house in sns_fast.open_households(tmp_path / "60").items()}
    assert len(known) == 20
    for name, house in sns_fast.open_households(tmp_path / "8").items():
        assert compare(house, known) == {
            other: Comparison([0], False) if other == name else Comparison([], True)
            for other in known
        }


def test_the_weeks_that_a_real_house_stood_empty_repeat_nothing(data, tmp_path):
    sns_fast.import_power(data / "ukdale", tmp_path, houses=[2])
    house = sns_fast.open_households(tmp_path)["house_2"]
    assert against(house, house).lags == [0]
