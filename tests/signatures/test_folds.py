import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
from sns_fast.base.folds import deal_folds
from sns_fast.settings.config import load_config
from tests.support.signals import recordings

TRAIN, VALIDATION, TEST = range(3)


@pytest.fixture(scope="module")
def uneven():
    """Labels of 1, 2, 7 and 12 devices. Two of the twelve share a recording."""
    sources = recordings({"one": 1, "two": 2, "seven": 7, "twelve": 12}, takes=2)
    return sns_fast.normalize([*sources, replace(sources[-1], device="twelve0")], workers=1)


def plan(library, seed=0, **split):
    return sns_fast.plan(library, config={"split": split}, seed=seed, examples=50)


def devices_in(dataset, split):
    pairs = zip(dataset.library.kept, dataset.signature_split, strict=True)
    return {recording.device for recording, own in pairs if own == split}


@given(
    labels=st.lists(st.sets(st.sampled_from("abcd"), min_size=1, max_size=3), max_size=12),
    folds=st.integers(2, 5),
    seed=st.integers(0, 99),
)
def test_no_fold_takes_a_label_out_of_training(labels, folds, seed):
    members = {str(number): own for number, own in enumerate(labels)}
    fold_of = deal_folds(members, folds, seed)
    assert fold_of == deal_folds(dict(reversed(members.items())), folds, seed)
    for fold in range(folds):
        rest = [own for name, own in members.items() if fold_of.get(name) != fold]
        assert set().union(*rest) == set().union(*labels)


@given(st.lists(st.integers(2, 15), min_size=1, max_size=6), st.integers(2, 7), st.integers(0, 99))
def test_each_label_and_the_whole_are_spread_evenly(counts, folds, seed):
    members = {f"{label}/{n}": [str(label)] for label, c in enumerate(counts) for n in range(c)}
    fold_of = deal_folds(members, folds, seed)
    assert fold_of.keys() == members.keys()
    for prefix in ["", *(f"{label}/" for label in range(len(counts)))]:
        sizes = Counter(fold for name, fold in fold_of.items() if name.startswith(prefix))
        assert np.ptp([sizes[fold] for fold in range(folds)]) <= 1


@pytest.mark.parametrize("by", ["device", "recording"])
def test_the_folds_test_each_signature_once(uneven, by):
    datasets = [plan(uneven, by=by, folds=4, fold=fold) for fold in range(4)]
    tested = sum(dataset.signature_split == TEST for dataset in datasets)
    lone = uneven.label == uneven.labels.index("one")
    assert (tested[~lone] == 1).all()
    assert (tested[lone] == (by == "recording")).all()
    for dataset in datasets:
        assert set(uneven.label[dataset.signature_split == TRAIN]) == {0, 1, 2, 3}
        for number, split in enumerate(dataset.values()):
            used = np.setdiff1d(split.recipes().signature, -1)
            assert (dataset.signature_split[used] == number).all()


def test_in_every_fold_a_device_and_its_twin_are_on_one_side(uneven):
    validating = []
    for fold in range(4):
        dataset = plan(uneven, folds=4, fold=fold)
        splits = [devices_in(dataset, split) for split in range(3)]
        assert sum(map(len, splits)) == len(uneven.devices)
        assert any({"twelve0", "twelve11"} <= devices for devices in splits)
        validating.append(frozenset(splits[VALIDATION]))
    assert len(set(validating)) == 4


def test_a_stored_fold_says_what_is_not_tested(uneven, tmp_path):
    config = {"split": {"folds": 4, "fold": 1}}
    sns_fast.generate(tmp_path / "s", uneven, config=config, examples=20, recipes_only=True)
    notes = " ".join(sns_fast.info(tmp_path / "s").notes)
    assert "This is fold 1 of the folds 0 to 3. It tests 5 of the 20 devices" in notes
    assert "is never tested, since training would then have none of some label: one." in notes
    assert "Tested by only some folds, for lack of devices: two." in notes
    assert sns_fast.open_dataset(tmp_path / "s").config.split.fold == 1
    assert sns_fast.verify(tmp_path / "s").ok


@pytest.mark.parametrize("by", ["device", "recording"])
def test_pinned_devices_stay_where_they_are_put(uneven, by):
    pins = {"train": ["seven0"], "validation": "SEVEN1", "test": ["one0", "twelve3"]}
    for seed in range(4):
        dataset = plan(uneven, seed, by=by, pins=pins)
        for split, pinned in enumerate([{"seven0"}, {"seven1"}, {"one0", "twelve3"}]):
            others = set().union(*(devices_in(dataset, s) for s in range(3) if s != split))
            assert pinned <= devices_in(dataset, split) - others


def test_a_split_with_no_share_holds_its_pins_alone(uneven):
    dataset = plan(uneven, fractions=[0.8, 0.2, 0], pins={"test": ["seven2", "twelve0"]})
    assert list(dataset) == ["train", "validation", "test"]
    assert devices_in(dataset, TEST) == {"seven2", "twelve0", "twelve11"}


def test_a_pinned_device_is_in_no_fold(uneven):
    datasets = [plan(uneven, folds=3, fold=n, pins={"train": ["two0"]}) for n in range(3)]
    tested = Counter(device for dataset in datasets for device in devices_in(dataset, TEST))
    assert tested == dict.fromkeys(set(uneven.devices) - {"one0", "two0"}, 1)


@pytest.mark.parametrize(
    ("split", "cause"),
    [
        ({"fold": 1}, "set their number in folds"),
        ({"folds": 3, "fold": 3}, "fold is from 0 to 2"),
        ({"folds": 1}, "split.folds: .* greater than or equal to 2"),
        ({"folds": 21}, "split.folds is 21, but only 20 device"),
        ({"pins": {"test": ["sevn3"]}}, "pins.test: no device is named 'sevn3'.*'seven3'"),
        ({"pins": {"tests": ["two0"]}}, "unknown key 'tests': did you mean 'test'"),
        ({"pins": {"test": ["two0"], "train": ["Two0"]}}, "'two0' is pinned to both train and t"),
        ({"pins": {"test": ["twelve0"], "train": ["twelve11"]}}, "they share a recording"),
        ({"folds": 3, "pins": {"test": ["two0"]}}, "'two0' cannot be pinned to test"),
    ],
)
def test_impossible_folds_and_pins_are_refused(uneven, split, cause):
    with pytest.raises(sns_fast.ConfigError, match=cause):
        plan(uneven, **split)


def test_a_store_with_neither_keeps_its_config_and_its_splits(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/format-2.zip", tmp_path)
    stored = sns_fast.open_dataset(tmp_path / "dataset.zarr")
    config = sns_fast.info(tmp_path / "dataset.zarr").config
    assert load_config(config).model_dump(mode="json") == config
    again = sns_fast.plan(stored.library, config=stored.config)
    assert np.array_equal(again.signature_split, stored.signature_split)
