"""How homes follow the meters of houses whose days are known."""

import numpy as np
import pytest

import sns_fast
from sns_fast.homes.stages import appliance_stages, is_running
from tests.support.homes import CONFIG, DAY, WATTS, plain_day, plain_library, write_schedule

HOUR = 3600


@pytest.fixture
def plan(tmp_path):
    """Makes homes from houses, with no shift unless one is asked for."""

    def plan(houses, period=60, mix=None, **settings):
        config = CONFIG | {"homes": {"count": 1, "shift": 0} | settings, "mix": mix or {}}
        options = {"config": config, "recipes_only": True, "workers": 1}
        schedule = houses and write_schedule(tmp_path, houses, period)
        out = tmp_path / "homes.zarr"
        summary = sns_fast.generate_homes(out, plain_library(), schedule=schedule, **options)
        return summary, sns_fast.open_homes(out)

    return plan


def watts_of(home, label):
    return home.power().power[:, home.labels.index(label)]


def runs_of(home, label):
    return np.array([(run.on, run.off) for run in home.runs() if run.label == label])


def days_of(*days):
    return {meter: np.concatenate([day[meter] for day in days]) for meter in days[0]}


def test_a_home_replays_its_house(plan):
    summary, homes = plan({"house_1": plain_day()})
    home = homes["home_1"]
    # The kettle's first and last minutes are partly on, and become seconds at its full power.
    assert runs_of(home, "kettle") == pytest.approx(7 * HOUR + np.array([[45, 210]]))
    assert watts_of(home, "kettle")[7 * HOUR + 100] == pytest.approx(2400, rel=0.05)
    assert runs_of(home, "fridge") == pytest.approx(HOUR * np.c_[:24] + [1200, 2400])
    assert watts_of(home, "fridge").mean() == pytest.approx(30, rel=0.02)

    # The washer's recordings are of its motor, so an element heats beside them.
    assert runs_of(home, "washing_machine") == pytest.approx(np.array([[600, 680]]) * 60)
    stages = watts_of(home, "washing_machine")[np.array([605, 620, 650, 675]) * 60]
    assert stages == pytest.approx([150, 2150, 150, 330], rel=0.05)

    # The library has no dishwasher, which so joins the unmetered 70 W.
    rest = plain_day()["dishwasher"] + 70
    assert home.power().background[30::60] == pytest.approx(rest, rel=0.03)
    assert summary.schedule.other_meters == ["dishwasher"]
    assert {label: device.schedule for label, device in home.devices.items()} == {
        "fan": "default",
        "fridge": "house_1",
        "kettle": "house_1",
        "washing_machine": "house_1",
    }


def test_gains_stay_within_their_limits_and_the_summary_says_where_they_bind(plan):
    summary, homes = plan({"house_1": plain_day()}, gain=[0.95, 1.05], split="validation")
    events = homes["home_1"].events
    gains = events["gain"][events["signature"] < len(plain_library())]
    assert 0.949 < gains.min() < gains.max() < 1.051
    far = [
        label
        for label, device in homes["home_1"].devices.items()
        if device.scheduled_watts and abs(np.log(device.watts / device.scheduled_watts)) > 0.23
    ]
    (note,) = [note for note in summary.notes if "homes.gain" in note]
    assert far
    assert all(label in note for label in far)


def test_days_are_drawn_and_shifted_so_that_homes_differ(plan):
    weekend = plain_day()
    weekend["kettle"] = np.roll(weekend["kettle"], 4 * 60)
    week = days_of(*[plain_day()] * 5, weekend, weekend)
    _, homes = plan({"house_1": week}, count=2, days=7, shift=1)
    hours = np.array([runs_of(home, "kettle")[:, 0] / HOUR % 24 for home in homes.values()])
    assert np.abs(hours - [7, 7, 7, 7, 7, 11, 11]).max() < 1.3
    assert len(np.unique(hours.round(3))) == 14
    for home in homes.values():
        assert watts_of(home, "fridge").mean() == pytest.approx(30, rel=0.05)
        assert home.power().background.min() > 60


def test_outages_are_not_drawn_and_short_gaps_do_not_cut_a_run(plan):
    gappy, lost = plain_day(), plain_day()
    for watts in gappy.values():
        watts[640:652] = np.nan
    for watts in lost.values():
        watts[300:900] = np.nan
    summary, homes = plan({"house_1": days_of(lost, gappy, lost)}, days=3)
    assert summary.schedule.days == {"house_1": 1}
    assert np.diff(runs_of(homes["home_1"], "washing_machine")).ravel().tolist() == [4800] * 3


def test_a_label_that_a_house_lacks_follows_another_house(plan):
    lacking, brief = plain_day(), {name: watts[:600] for name, watts in plain_day().items()}
    lacking["aggregate"] -= lacking.pop("kettle")
    # A plug that only ever shows a few watts has seen no run.
    lacking["washing_machine"] = np.where(lacking["washing_machine"] > 0, 12.0, 0)
    summary, homes = plan({"house_1": plain_day(), "house_2": lacking, "house_3": brief}, count=2)
    assert summary.schedule.unused_houses == ["house_3"]
    for label, counts in {
        "kettle": (1, 1, 0),
        "washing_machine": (1, 1, 0),
        "fan": (0, 0, 2),
    }.items():
        use = summary.by_label[label]
        assert (use.own_house, use.other_house, use.default) == counts
    assert [len(runs_of(home, "kettle")) for home in homes.values()] == [1, 1]


def test_a_house_with_no_aggregate_and_numbered_meters(plan):
    day = plain_day()
    meters = {"kettle_1": day["kettle"], "kettle_2": day["dishwasher"], "fan": np.full(DAY, 45.0)}
    summary, homes = plan({"house_1": days_of(meters, meters)}, days=2, shift=1)
    home = homes["home_1"]
    assert summary.schedule.other_meters == ["kettle_2"]
    assert len(runs_of(home, "kettle")) == 2
    assert home.power().background.sum() == pytest.approx(2 * 1800 * 1800, rel=0.01)
    # What never stops in the house never stops in the home.
    assert runs_of(home, "fan").tolist() == [[0, home.seconds]]


def test_labels_that_are_not_chosen_play_the_background_where_they_fit(plan):
    day = plain_day()
    day["aggregate"] += 0.1 * day["dishwasher"]
    summary, homes = plan({"house_1": day}, mix={"labels": ["fridge", "washing_machine"]})
    events, library = homes["home_1"].events, homes.renderer.library
    unlabelled = {library.kept[index].label for index in events["signature"][events["label"] < 0]}
    assert unlabelled == {"kettle", "stand-in"}
    assert (homes.labels, summary.background) == (["fridge", "washing_machine"], ["fan", "kettle"])


def test_the_default_schedule_is_simulated_and_defaults_are_plain(plan):
    summary, homes = plan(None, days=3, shift=1)
    home = homes["home_1"]
    assert summary.schedule.simulated
    assert any("simulated house(s)" in note for note in summary.notes)
    assert 15 < len(runs_of(home, "fridge")) / 3 < 35
    assert 1 < np.median(np.diff(runs_of(home, "kettle"))) / 60 < 4
    assert 0.01 < (watts_of(home, "fan") > 0).mean() < 0.25
    assert watts_of(home, "fan").max() == pytest.approx(WATTS["fan"], rel=0.3)


def test_coarse_bins_are_refused(plan):
    with pytest.raises(sns_fast.ConfigError, match="bins of 1,800 s do not show"):
        plan({"house_1": plain_day()}, period=1800)


def test_less_than_a_day_is_refused(plan):
    with pytest.raises(sns_fast.ConfigError, match="no house has readings for 90% of a day"):
        plan({"house_1": {name: watts[:900] for name, watts in plain_day().items()}})


def test_stages_keep_the_energy_of_runs_that_are_shorter_than_a_bin():
    watts = np.full(200, 2.0)
    watts[10:16], watts[50], watts[90:92] = 1200, 300, [200, 700]
    stages = appliance_stages(watts, is_running(watts), 60, one_level=True)
    assert stages["watts"].tolist() == [1200] * 3
    assert stages["stop"] - stages["start"] == pytest.approx([360, 15, 45])
