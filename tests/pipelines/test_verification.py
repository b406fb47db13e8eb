import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
from sns_fast.store.reader import StoreReader
from tests.support.signals import SMALL, files_of


def flip(path, position=1000, bit=0):
    data = bytearray(path.read_bytes())
    data[position % len(data)] ^= 1 << bit
    path.write_bytes(data)


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "flipped": lambda path: flip(path, 30),
    "misplaced": lambda path: shutil.copyfile(
        str(path).replace("/train/", "/test/").replace("c/2/", "c/0/"), path
    ),
}


@pytest.mark.parametrize("key", ["train/current/c/2/0", "train/signature/c/0/0"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_shard_is_an_error_is_named_and_is_repaired(store, key, damage):
    sound = files_of(store)
    DAMAGE[damage](store / key)
    with pytest.raises(sns_fast.StoreError, match=key):
        sns_fast.open_dataset(store)["train"][:]
    result = sns_fast.verify(store)
    assert not result
    assert [problem.file for problem in result.problems] == [key]
    mended = sns_fast.verify(store, repair=True)
    assert mended.ok
    assert mended.repaired == result.problems
    assert files_of(store) == sound


@given(position=st.integers(-300, 300) | st.integers(0, 10**6), bit=st.integers(0, 7))
def test_any_flipped_bit_is_found(store, position, bit):
    path = store / "test/current/c/0/0"
    flip(path, position, bit)
    with pytest.raises(sns_fast.StoreError, match="test/current/c/0/0"):
        sns_fast.open_dataset(store)["test"][:]
    flip(path, position, bit)


@pytest.mark.parametrize(
    ("path", "change", "cause"),
    [
        ("train/current", 2**-13, "example 3 is not the sum of its recipe"),
        ("train/start", 80, "example 3 is not the sum of its recipe"),
        ("train/power", 1, "example 3 does not follow from its recipe"),
        ("train/labels", 1, "example 3 does not follow from its recipe"),
        ("train/signature", 1000, "index must be"),
    ],
)
def test_wrong_values_under_good_checksums_are_found(store, path, change, cause):
    array = StoreReader(store).array(path)
    values = array.read(array.spec.rows(0)).copy()
    values[3, 0] += change
    array.write(0, values)
    assert any(cause in problem.cause for problem in sns_fast.verify(store).problems)


def test_a_signature_of_another_split_is_found(store):
    reader = StoreReader(store)
    reader.array("test/signature").write(0, reader.array("validation/signature").read())
    assert any("another split's" in problem.cause for problem in sns_fast.verify(store).problems)


def test_everything_at_once_is_repaired(store):
    sound = files_of(store)
    for folder in ("train", "voltage", "signatures/label"):
        shutil.rmtree(store / folder)
    (store / "test/power/zarr.json").write_text("{")
    assert sns_fast.verify(store, repair=True).ok
    assert files_of(store) == sound


def test_lost_signatures_come_back_only_from_the_sources(store, library):
    sound = files_of(store)
    flip(store / "signatures/current/c/0")
    (problem,) = sns_fast.verify(store, repair=True).problems
    assert problem.file == "signatures/current/c/0"
    assert "run the command that made the store" in problem.cause
    sns_fast.generate(store, library, config=SMALL)
    assert files_of(store) == sound
