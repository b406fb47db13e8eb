import json
import pickle
import shutil
from collections import namedtuple

import numpy as np
import pytest
import tensorstore
import xarray
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import sns_fast
from tests.support.signals import (
    SMALL,
    arrays_of,
    assert_same_values,
    files_of,
    recordings,
    small_library,
)


def test_zarr_tensorstore_and_we_read_what_was_planned(store, library):
    plain, ours = arrays_of(store), sns_fast.open_dataset(store)
    for name, split in sns_fast.plan(library, config=SMALL).items():
        for field, values in vars(split[:]).items():
            assert plain[f"{name}/{field}"].dtype == values.dtype
            assert np.array_equal(plain[f"{name}/{field}"], values)
            assert np.array_equal(getattr(ours[name][:], field), values)
    for field in ("current", "offset", "length", "label", "device"):
        assert np.array_equal(plain[f"signatures/{field}"], getattr(library, field))
    assert plain["voltage"] == pytest.approx(311 * np.cos(np.arange(8000) * np.pi / 40), abs=1e-4)
    for path, values in plain.items():
        spec = {"driver": "zarr3", "kvstore": f"file://{store}/{path}/"}
        assert np.array_equal(tensorstore.open(spec).result().read().result(), values)


@pytest.mark.filterwarnings("error")
def test_xarray_opens_it_with_names_and_units(store):
    tree = xarray.open_datatree(store, engine="zarr")
    assert tree["train/current"].dims == ("example", "time")
    assert tree["train/power"].attrs["units"] == "W"
    train = xarray.open_zarr(store, group="train")
    assert (train.labels.dtype, train.signature.dtype) == (np.uint8, np.int32)
    measured = (train.current * tree["voltage"].data).mean("time")
    assert measured.values == pytest.approx(train.power.sum("label").values, rel=1e-4)


def test_the_root_attributes_rebuild_the_store(store, library, tmp_path):
    attributes = zarr.open_group(store, mode="r").attrs
    assert (attributes["format_version"], attributes["seed"]) == (2, 0)
    assert attributes["labels"] == library.labels
    assert str(tmp_path) not in (store / "zarr.json").read_text()
    sns_fast.generate(
        tmp_path / "again",
        config=attributes["config"] | {"simulator": {"devices": 4, "recordings": 1}},
    )
    assert_same_values(store, tmp_path / "again")


def test_plain_zarr_sees_impossible_values_in_a_lost_shard(store):
    for name in ("current", "power", "labels", "signature"):
        (store / f"train/{name}/c/0/0").unlink()
    plain = arrays_of(store)
    assert np.isnan(plain["train/current"][0]).all()
    assert np.isnan(plain["train/power"]).all()
    assert (plain["train/labels"] == 255).all()
    assert (plain["train/signature"] == -2).all()


@settings(max_examples=8)
@given(shard=st.integers(1, 70), workers=st.integers(1, 5))
def test_values_depend_on_neither_shard_size_nor_workers(tmp_path_factory, shard, workers):
    first, second = tmp_path_factory.mktemp("a"), tmp_path_factory.mktemp("b")
    sns_fast.generate(first, small_library(), config=SMALL, workers=1)
    sns_fast.generate(
        second,
        small_library(),
        config=SMALL | {"store": {"shard_examples": shard}},
        workers=workers,
    )
    assert_same_values(first, second)


def test_values_depend_on_neither_file_order_nor_a_library_in_between(tmp_path):
    sources = recordings({"a": 4, "b": 5, "c": 3}, takes=2)
    sns_fast.normalize(sources[:9], tmp_path / "library")
    for name, given_sources in (
        ("direct", sources),
        ("other", [*sources[:8:-1], tmp_path / "library"]),
    ):
        sns_fast.generate(tmp_path / name, given_sources, preset="paper", config=SMALL)
    assert_same_values(tmp_path / "direct", tmp_path / "other")


def test_a_library_holds_only_signatures_and_passes_on_its_settings(tmp_path):
    path = tmp_path / "library"
    sns_fast.normalize(recordings({"a": 3}), path, config={"normalize": {"rate": 2000}})
    assert {name.split("/")[0] for name in arrays_of(path)} == {"signatures"}
    assert sns_fast.plan(path)["train"][0].current.shape == (10_000,)
    assert sns_fast.verify(path)
    with pytest.raises(sns_fast.ConfigError, match=r"normalised with rate = 2000\.0, not 4000"):
        sns_fast.plan(path, config={"normalize": {"rate": 4000}})
    with pytest.raises(sns_fast.StoreError, match="a library"):
        sns_fast.open_dataset(path)


def test_a_run_is_checked_against_its_librarys_settings_and_takes_the_shortest_cut(tmp_path):
    sources = recordings({"a": 3})
    sixty = sns_fast.normalize(
        sources, config={"normalize": {"frequency": 60, "rate": 4800, "min_duration": 0.5}}
    )
    assert sns_fast.plan(sixty, config={"mix": {"window": 0.25}}).config.window == 1200
    with pytest.raises(sns_fast.ConfigError, match="whole mains cycles"):
        sns_fast.generate(tmp_path, sixty, config={"mix": {"window": 2.56}})
    cut, whole = (
        sns_fast.normalize(sources[:1], config={"normalize": {"max_duration": 0.5}}),
        sns_fast.normalize(sources[1:]),
    )
    for order in ([cut, whole], [whole, cut]):
        dataset = sns_fast.plan(order, preset="paper", config={"mix": {"loads": [1]}})
        assert (dataset.library.length.max(), dataset.config.normalize.max_duration) == (2000, 0.5)
    assert sns_fast.plan(order, config=dataset.config).config == dataset.config
    with pytest.raises(sns_fast.SourceError, match="empty"):
        sns_fast.normalize([])


def test_a_library_with_other_labels_is_another_source(store, library):
    renamed = sns_fast.normalize(library, config={"synonyms": {"drill": "saw"}})
    with pytest.raises(sns_fast.StoreError, match="the sources are"):
        sns_fast.generate(store, renamed, config=SMALL)


def test_a_recipes_only_store_renders_the_same_examples(store, library, tmp_path):
    sns_fast.generate(tmp_path / "recipes", library, config=SMALL, recipes_only=True)
    assert "train/current" not in arrays_of(tmp_path / "recipes")
    rendered = sns_fast.open_dataset(tmp_path / "recipes")["train"][:].current
    assert np.array_equal(rendered, arrays_of(store)["train/current"])
    assert sns_fast.verify(tmp_path / "recipes").examples == 120


def test_a_shard_of_several_pieces(library, tmp_path):
    sns_fast.generate(
        tmp_path / "s", library, examples=1000, config={"store": {"shard_examples": 1000}}
    )
    assert (tmp_path / "s/train/current/c/0/0").stat().st_size > 2 * 2**24
    expected = sns_fast.plan(library, examples=1000)["train"][:].current
    assert np.array_equal(zarr.open_array(tmp_path / "s/train/current")[:], expected)


def test_tables_of_several_shards(library, tmp_path):
    sns_fast.generate(tmp_path / "s", library, examples=70_000, recipes_only=True)
    rows = [69_999, 0, 65_536, 65_535]
    expected = sns_fast.plan(library, examples=70_000)["train"][rows]
    assert np.array_equal(zarr.open_array(tmp_path / "s/train/power").oindex[rows], expected.power)
    assert np.array_equal(
        sns_fast.open_dataset(tmp_path / "s")["train"][rows].current, expected.current
    )


@pytest.mark.parametrize(
    "index",
    [
        7,
        -1,
        np.int16(3),
        slice(5, 60, 7),
        slice(0, 0),
        [],
        [40, 2, 40, -3],
        np.arange(100) % 3 == 0,
    ],
)
def test_indexing_follows_numpy(store, index):
    train = pickle.loads(pickle.dumps(sns_fast.open_dataset(store)))["train"]
    for field, values in vars(train[index]).items():
        assert np.array_equal(values, zarr.open_array(store / "train" / field)[:][index])


def test_a_bad_index_is_an_error(store):
    train = sns_fast.open_dataset(store)["train"]
    with pytest.raises(IndexError, match="100 examples"):
        train[100]
    with pytest.raises(TypeError):
        train[1.5]


def test_the_loads_of_a_stored_example_sum_to_it(store):
    dataset = sns_fast.open_dataset(store)
    for index, example in enumerate(dataset["test"]):
        loads = dataset["test"].loads(index)
        assert sorted(loads) == [dataset.labels[n] for n in np.flatnonzero(example.labels)]
        assert np.array_equal(sum(loads.values()), example.current)


def test_a_dry_run_writes_nothing_and_knows_the_size(library, tmp_path):
    estimate = sns_fast.generate(tmp_path / "s", library, examples=1000, dry_run=True)
    assert not (tmp_path / "s").exists()
    summary = sns_fast.generate(tmp_path / "s", library, examples=1000)
    assert estimate.splits == summary.splits
    assert estimate.bytes == pytest.approx(summary.bytes, rel=0.05)
    assert summary.bytes == pytest.approx(sum(map(len, files_of(tmp_path / "s").values())), abs=2)


def test_a_dry_run_answers_for_more_than_the_disk_holds(library, tmp_path):
    summary = sns_fast.generate(tmp_path / "s", library, examples=10**9, dry_run=True)
    assert summary.bytes == pytest.approx(0.47 * 1.2e9 * 80_000, rel=0.1)
    assert "the disk is too small" in summary.notes[-1]


def test_a_disk_that_is_too_small_is_refused_up_front(store, library, monkeypatch):
    before = files_of(store)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("usage", "free")(10**8))
    for out in (store, store.with_name("new")):
        with pytest.raises(sns_fast.StoreError, match=r"needs about 0\.4\d GB"):
            sns_fast.generate(out, library, overwrite=True)
    assert files_of(store) == before
    assert not store.with_name("new").exists()


def test_another_store_is_replaced_only_when_asked(store, library):
    before = files_of(store)
    with pytest.raises(sns_fast.StoreError, match=r"seed is 0 there, 1 here.*--overwrite"):
        sns_fast.generate(store, library, config=SMALL, seed=1)
    assert files_of(store) == before
    sns_fast.generate(store, library, config=SMALL, examples=20, recipes_only=True, overwrite=True)
    assert not (store / "train/current").exists()
    assert sns_fast.verify(store).examples == 24


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_overwrite_removes_nothing_that_is_not_ours(store, library, tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/draft.tex").write_text("years of work")
    zarr.create_array(tmp_path / "foreign.zarr", data=np.ones(3))
    zarr.create_array(store / "train/mine", data=np.ones(3))
    before = files_of(tmp_path)
    for out, cause in (
        ("thesis", "never overwritten"),
        ("foreign.zarr", "never overwritten"),
        ("thesis/draft.tex", "Not a directory"),
        ("store.zarr", "holds train/mine/"),
    ):
        with pytest.raises(sns_fast.StoreError, match=cause):
            sns_fast.generate(tmp_path / out, library, examples=10, overwrite=True)
    assert files_of(tmp_path) == before


def test_overwrite_never_removes_a_source(store, library, tmp_path):
    sns_fast.normalize(library, store / "inner")
    (tmp_path / "link").symlink_to(store)
    before = files_of(store)
    for source in (store, tmp_path / "link", store / "inner", sns_fast.open_library(store)):
        for write in (
            lambda s: sns_fast.generate(store, s, overwrite=True),
            lambda s: sns_fast.normalize(s, store, overwrite=True),
        ):
            with pytest.raises(sns_fast.StoreError, match="is or holds the source"):
                write(source)
    assert files_of(store) == before


def test_an_unfinished_store_is_marked_and_refused(library, tmp_path):
    def stop(stage, done, total):
        if stage == "generating" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sns_fast.generate(tmp_path, library, config=SMALL, progress=stop)
    assert zarr.open_group(tmp_path, mode="r").attrs["complete"] is False
    for read in (
        sns_fast.open_dataset,
        sns_fast.info,
        sns_fast.verify,
        sns_fast.plot,
        sns_fast.plan,
    ):
        with pytest.raises(sns_fast.StoreError, match="unfinished"):
            read(tmp_path)


@pytest.mark.parametrize(
    ("key", "value", "cause"), [("labels", ["x"] * 16, "edited"), ("format_version", 3, "upgrade")]
)
def test_altered_or_newer_metadata_is_refused(store, key, value, cause):
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"][key] = value
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(sns_fast.StoreError, match=cause):
        sns_fast.open_dataset(store)


def test_users_may_add_attributes(store):
    for path in ("", "train/current"):
        zarr.open(store / path, mode="r+").attrs["note"] = "mine"
    assert sns_fast.verify(store)
