"""A store opens from a zip archive, however that was made."""

import os
import pickle
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sns_fast
from sns_fast.base.nested import start_of_member
from sns_fast.store import zipped
from tests.support.signals import SMALL
from tests.support.zipping import zip_up

SHARD = "train/current/c/1/0"
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, library):
    path = tmp_path_factory.mktemp("zipped") / "demo.zarr"
    sns_fast.generate(path, library, config=SMALL)
    return path


def assert_same_examples(found, folder):
    rows = np.random.default_rng(0).permutation(100)
    ours, theirs = found["train"][rows], sns_fast.open_dataset(folder)["train"][rows]
    for name in ("current", "labels", "power"):
        assert np.array_equal(getattr(ours, name), getattr(theirs, name))


def flip_a_byte(path, key):
    with zipfile.ZipFile(path) as archive:
        member = archive.getinfo(key)
    with path.open("rb+") as file:
        file.seek(middle := start_of_member(file, member) + member.compress_size // 2)
        byte = file.read(1)[0]
        file.seek(middle)
        file.write(bytes([byte ^ 0xFF]))


@pytest.mark.parametrize("top", ["", "./", "demo.zarr/", "data/é/demo.zarr/", "demo.zarr\\"])
def test_it_opens_with_or_without_its_top_folder(folder, tmp_path, top):
    path = zip_up(folder, tmp_path / "demo.ZIP", top, zipfile.ZIP_STORED)
    assert_same_examples(sns_fast.open_dataset(path), folder)


def test_it_opens_as_macos_zips_it_beside_other_files_and_under_any_name(folder, tmp_path):
    path = zip_up(folder, tmp_path / "18183113", "demo.zarr/")
    with zipfile.ZipFile(path, "a") as archive:
        archive.mkdir("demo.zarr/train")
        for name in ("__MACOSX/demo.zarr/._zarr.json", "demo.zarr/.DS_Store", "README.md"):
            archive.writestr(name, b"\0\5\26\7")
    assert sns_fast.verify(path, workers=1)
    assert_same_examples(sns_fast.open_dataset(path), folder)


@pytest.mark.skipif(not shutil.which("zip"), reason="zip is not installed")
@pytest.mark.parametrize("options", [["-0"], ["-1", "-fz"]])
def test_it_opens_as_zip_makes_it(folder, tmp_path, options):
    """zip gives a member other extra fields in its own header than in the directory."""
    command = ["zip", "-qr", *options, tmp_path / "demo.zip", folder.name]
    subprocess.run(command, cwd=folder.parent, check=True)
    assert_same_examples(sns_fast.open_dataset(tmp_path / "demo.zip"), folder)


def test_every_command_reads_it(folder, library_store, simulated, cli, tmp_path):
    zip_up(folder, tmp_path / "demo.zip")
    zip_up(library_store, tmp_path / "library.zip", "library.zarr/")
    zip_up(simulated, tmp_path / "homes.zip", method=zipfile.ZIP_STORED)
    assert cli("info", "demo.zip", "--json")["bytes"] == sns_fast.info(folder).bytes
    assert cli("verify", "demo.zip", "--json")["examples"] == 120
    cli("plot", "demo.zip", "--out", "demo.png")
    assert cli("audit", "library.zip", "--json")
    sns_fast.generate("again.zarr", "library.zip", config=SMALL)
    assert_same_examples(sns_fast.open_dataset("again.zarr"), folder)
    ours, theirs = sns_fast.open_library("library.zip"), sns_fast.open_library(library_store)
    assert np.array_equal(ours.current, theirs.current)
    ours, theirs = sns_fast.open_households("homes.zip"), sns_fast.open_households(simulated)
    np.testing.assert_equal(ours["house_2"].power, theirs["house_2"].power)
    assert cli("power", "concurrency", "homes.zip", "--json")


@pytest.mark.parametrize("method", METHODS)
def test_threads_read_it_together(folder, tmp_path, method):
    dataset = sns_fast.open_dataset(zip_up(folder, tmp_path / "demo.zip", method=method))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(assert_same_examples, [dataset] * 4, [folder] * 4))


def test_a_worker_reads_on_when_the_temporary_folder_has_gone(folder, tmp_path):
    dataset = sns_fast.open_dataset(zip_up(folder, tmp_path / "demo.zip"))
    assert_same_examples(dataset, folder)
    sent = pickle.dumps(dataset)
    shutil.rmtree(zipped._temporary_folder())
    assert_same_examples(pickle.loads(sent), folder)
    assert_same_examples(dataset, folder)


def test_stored_members_are_read_in_place(folder, tmp_path):
    path = zip_up(folder, tmp_path / "demo.zip", method=zipfile.ZIP_STORED)
    before = os.listdir(zipped._temporary_folder())
    assert sns_fast.verify(path, workers=1)
    assert os.listdir(zipped._temporary_folder()) == before


def test_a_full_temporary_folder_is_named(folder, tmp_path, monkeypatch):
    path = zip_up(folder, tmp_path / "demo.zip")
    full = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(sns_fast.StoreError, match=r"demo\.zip: .* no room .* TMPDIR"):
        sns_fast.open_dataset(path)


@pytest.mark.parametrize("name", ["demo.zip", "new.zip"])
def test_it_is_never_written(folder, library_store, cli, tmp_path, name):
    before = zip_up(folder, tmp_path / "demo.zip").read_bytes()
    for command in (
        ["generate", name, "--source", library_store, "--overwrite"],
        ["power", "import", "simulated", "--out", name, "--overwrite"],
        ["verify", "demo.zip", "--repair"],
    ):
        assert ".zip: a zipped store can be read, but not written" in cli(*command, status=1)
    assert os.listdir(tmp_path) == ["demo.zip"]
    assert (tmp_path / "demo.zip").read_bytes() == before


def test_a_cut_archive_is_named_by_every_command(folder, cli, tmp_path):
    path = zip_up(folder, tmp_path / "demo.zip", method=zipfile.ZIP_STORED)
    os.truncate(path, path.stat().st_size // 2)
    for command in (
        ["info", "demo.zip"],
        ["verify", "demo.zip"],
        ["plot", "demo.zip", "--out", "a.png"],
        ["generate", "a.zarr", "--source", "demo.zip"],
        ["power", "concurrency", "demo.zip"],
    ):
        assert "demo.zip: not a readable zip archive: it is cut short" in cli(*command, status=1)


@pytest.mark.parametrize(
    ("method", "cause"),
    [(zipfile.ZIP_STORED, "fails its checksum"), (zipfile.ZIP_DEFLATED, "archive is damaged")],
)
def test_a_damaged_shard_is_named(folder, tmp_path, method, cause):
    path = zip_up(folder, tmp_path / "demo.zip", method=method)
    flip_a_byte(path, SHARD)
    with pytest.raises(sns_fast.StoreError, match=rf"demo\.zip/{SHARD}: .*{cause}"):
        sns_fast.open_dataset(path)["train"][np.arange(100)]
    (problem,) = sns_fast.verify(path, workers=1).problems
    assert problem.file == SHARD
    assert cause in problem.cause


def test_damaged_metadata_a_missing_shard_and_two_stores_are_named(folder, tmp_path):
    flip_a_byte(zip_up(folder, tmp_path / "a.zip"), "zarr.json")
    with pytest.raises(sns_fast.StoreError, match=r"a\.zip: cannot read zarr.json: .* damaged"):
        sns_fast.info(tmp_path / "a.zip")

    copy = shutil.copytree(folder, tmp_path / "both/one")
    (copy / SHARD).unlink()
    (problem,) = sns_fast.verify(
        zip_up(copy, tmp_path / "b.zip", method=zipfile.ZIP_STORED), workers=1
    ).problems
    assert (problem.file, problem.cause) == (SHARD, "the shard is missing")

    shutil.copytree(folder, tmp_path / "both/two")
    with pytest.raises(sns_fast.StoreError, match=r"c\.zip: .* one and two side by side"):
        sns_fast.info(zip_up(tmp_path / "both", tmp_path / "c.zip", method=zipfile.ZIP_STORED))


def test_an_archive_in_a_bucket_is_refused_unasked():
    with pytest.raises(sns_fast.StoreError, match="read from a local file"):
        sns_fast.info("s3://bucket/demo.zip")
