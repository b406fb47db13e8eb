"""A library that lacks the steps beyond the paper's, as the first release's do, is a source."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import sns_fast
from tests.support.signals import SMALL, load, recordings

BARE = {"correct_distortion": False, "repeat_captures": False, "drop_standby": False}


def test_the_run_still_leaves_standby_out_and_reads_short_captures():
    voltage, current = load(seconds=6)
    current[20_000:] /= 20
    washer = sns_fast.Recording(voltage, current, 10_000, "washer", "washer")
    screen = sns_fast.Recording(*load(amps=3, seconds=0.2), 10_000, "kettle", "kettle")
    bare = sns_fast.normalize([washer, *recordings({"fan": 3})], config={"normalize": BARE})
    library = sns_fast.plan([bare, screen]).library
    assert library.labels == ["fan", "kettle", "washer"]
    assert np.count_nonzero(library.on[library.cycles_of(4)]) == pytest.approx(100, abs=2)
    as_it_was = sns_fast.plan(bare, config={"normalize": {"drop_standby": False}}).library
    assert as_it_was.on.all()


def test_a_data_set_says_that_it_lacks_the_correction(tmp_path):
    for corrected in (False, True):
        config = {"normalize": {"correct_distortion": corrected}}
        library = sns_fast.normalize(recordings({"fan": 3}), config=config)
        summary = sns_fast.generate(tmp_path / "s", library, config=SMALL, dry_run=True)
        assert any("correct_distortion" in note for note in summary.notes) != corrected


def test_a_store_of_the_first_release_is_not_taken_for_a_damaged_one(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/format-1.zip", tmp_path)
    with pytest.raises(sns_fast.StoreError, match="another release of sns-fast wrote it"):
        sns_fast.normalize(recordings({"fan": 1}), tmp_path / "library.zarr")
