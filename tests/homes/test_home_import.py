"""A store of homes as a source of household power, and so as a schedule."""

import numpy as np
import pytest

import sns_fast
from tests.support.homes import CONFIG, plain_day, plain_library, write_schedule


@pytest.mark.parametrize("period", [1, 60])
def test_imported_power_is_the_mean_of_the_homes_own(tmp_path, period):
    schedule = write_schedule(tmp_path, {"house_1": plain_day()})
    config = CONFIG | {"homes": {"count": 2, "days": 0.25, "start_hour": 6}}
    store = tmp_path / "homes.zarr"
    sns_fast.generate_homes(
        store, plain_library(), schedule=schedule, config=config, recipes_only=True
    )
    summary = sns_fast.import_power(store, tmp_path / "power.zarr", period=period)
    assert summary.simulated
    houses = sns_fast.open_households(tmp_path / "power.zarr")
    for name, home in sns_fast.open_homes(store).items():
        house, truth = houses[name], home.power()
        assert house.time[0] == np.datetime64("2024-01-01T06:00")
        assert houses.mains_power_of(name) == "active"
        assert np.allclose(house.aggregate, truth.aggregate.reshape(-1, period).mean(1), atol=0.01)
        for column, label in enumerate(home.labels):
            means = truth.power[:, column].reshape(-1, period).mean(1)
            assert np.allclose(house.power[label], means, atol=0.01)
