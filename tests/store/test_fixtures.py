"""What earlier releases stored, from simulated data, still opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import sns_fast
import sns_models
from tests.support.signals import arrays_of


@pytest.fixture(params=["format-1", "format-2"])
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures" / f"{request.param}.zip", tmp_path)
    return tmp_path


def test_stores_open_and_their_recipes_give_the_same_currents(stored):
    assert all(sns_fast.verify(stored / f"{kind}.zarr") for kind in ("dataset", "library", "power"))
    dataset, plain = (
        sns_fast.open_dataset(stored / "dataset.zarr"),
        arrays_of(stored / "dataset.zarr"),
    )
    recipes = dataset["train"].recipes()
    assert (recipes.walk >= 0).any()
    assert np.array_equal(dataset.renderer.current(recipes), plain["train/current"])
    library = sns_fast.open_library(stored / "library.zarr")
    assert np.array_equal(library.current, plain["signatures/current"])
    (house,) = sns_fast.open_households(stored / "power.zarr").values()
    np.testing.assert_array_equal(house.aggregate, arrays_of(stored / "power.zarr")["aggregate"])


def test_a_run_gives_the_same_logits(stored):
    current = torch.from_numpy(arrays_of(stored / "dataset.zarr")["train/current"])
    logits = sns_models.load_run(stored / "run").network(current).detach().numpy()
    assert logits == pytest.approx(
        np.array(json.loads((stored / "logits.json").read_text())), abs=0.02
    )
