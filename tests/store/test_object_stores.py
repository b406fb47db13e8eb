"""moto's S3 server on loopback, with dummy keys."""

import json
import multiprocessing
import os
import secrets
import socket

import fsspec
import numpy as np
import pytest
import s3fs
import zarr

import sns_fast
from sns_fast.store.locations import open_files
from tests.support.processes import DaskCluster, finish, free_port, running, start, wait_until
from tests.support.signals import SMALL, arrays_of, files_of


@pytest.fixture(scope="module")
def bucket():
    port = free_port()

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        running("-H", "127.0.0.1", "-p", port, program="moto_server"),
        pytest.MonkeyPatch.context() as patch,
    ):
        wait_until(listening)
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        s3fs.S3FileSystem.clear_instance_cache()
        bucket = fsspec.filesystem("s3", use_listings_cache=False)
        bucket.mkdir("bucket")
        yield bucket


@pytest.fixture
def url(bucket):
    return f"s3://bucket/{secrets.token_hex(4)}/out.zarr"


def objects_of(bucket, url):
    prefix = url.removeprefix("s3://") + "/"
    return {name.removeprefix(prefix): bucket.cat_file(name) for name in bucket.find(url)}


def test_a_store_in_s3_equals_a_local_one_and_is_read_in_place(cli, bucket, url, store, library):
    sns_fast.generate(url, library, config=SMALL)
    assert objects_of(bucket, url) == files_of(store)
    rows, expected = [70, 3, 4, 99], arrays_of(store)["train/current"]
    assert np.array_equal(sns_fast.open_dataset(url)["train"][rows].current, expected[rows])
    assert np.array_equal(zarr.open_group(url, mode="r")["train/current"][:20], expected[:20])
    assert cli("info", url, "--json")["bytes"] == cli("info", store, "--json")["bytes"]
    assert cli("plot", url) == "out-train-0.png\n"


def test_a_library_in_s3_is_a_source(url, library):
    sns_fast.normalize(library, url)
    assert np.array_equal(sns_fast.plan(url).library.current, library.current)
    with pytest.raises(sns_fast.StoreError, match="holds the source"):
        sns_fast.generate(url + "/", url, overwrite=True)
    with pytest.raises(sns_fast.SourceError, match="only a library"):
        sns_fast.plan(url + "-not")


def test_damage_in_s3_is_found_and_repaired(bucket, url, store, library):
    sns_fast.generate(url, library, config=SMALL)
    keys = [f"train/current/c/{shard}/0" for shard in range(3)]
    bucket.rm(f"{url}/{keys[0]}")
    bucket.pipe_file(f"{url}/{keys[1]}", b"")
    bucket.pipe_file(f"{url}/{keys[2]}", (store / keys[2]).read_bytes()[:99])
    for shard, key in enumerate(keys):
        with pytest.raises(sns_fast.StoreError, match=key):
            sns_fast.open_dataset(url)["train"][16 * shard]
    assert [problem.file for problem in sns_fast.verify(url, repair=True).repaired] == keys
    assert objects_of(bucket, url) == files_of(store)


def test_overwriting_in_s3_removes_only_our_store(bucket, url, store, library):
    bucket.pipe_file(f"{url}-neighbour/data", b"theirs")
    with pytest.raises(sns_fast.StoreError, match="never overwritten"):
        sns_fast.generate(f"{url}-neighbour", library, overwrite=True)
    sns_fast.generate(url, library, config=SMALL, examples=200)
    with pytest.raises(sns_fast.StoreError, match=r"mix\.examples is 200 there"):
        sns_fast.generate(url, library, config=SMALL)
    sns_fast.generate(url, library, config=SMALL, overwrite=True)
    assert objects_of(bucket, url) == files_of(store)
    assert bucket.cat_file(f"{url}-neighbour/data") == b"theirs"


def test_overwriting_spares_a_store_whose_name_matches_as_a_pattern(bucket, url, library):
    other, ours = (url.replace("out", name) for name in ("run1", "run[1]"))
    sns_fast.normalize(library, other)
    before = objects_of(bucket, other)
    sns_fast.normalize(library, ours, config={"synonyms": {"a": "b"}})
    sns_fast.normalize(library, ours, overwrite=True)
    assert objects_of(bucket, other) == objects_of(bucket, ours) == before


@pytest.mark.parametrize("name", ["run[1]", "run*", "**", "run%31", "run1#1", "run{1,2}", "run 1"])
def test_a_key_is_never_a_pattern(bucket, url, name):
    bucket.pipe_file(f"{url}/run1/run1", b"theirs")
    files = open_files(f"{url}/{name}")
    assert not list(files.walk())
    with pytest.raises(FileNotFoundError):
        files.read("run1")
    files.write(name, b"ours", exclusive=True)
    files.write("run1", b"")
    assert dict(files.walk()) == {name: 4, "run1": 0}
    assert (files.read(name), files.read_tail(name, 2)) == (b"ours", b"rs")
    assert (files.read_ranges(name, [(1, 3)]), files.read_tail("run1", 2)) == ([b"ur"], b"")
    files.remove([name, "absent"])
    assert objects_of(bucket, url) == {"run1/run1": b"theirs", f"{name}/run1": b""}


@pytest.mark.parametrize("denied", ["*", "out.zarr/signatures/on/c/0"])
def test_a_refused_delete_is_reported(bucket, library, denied):
    name = f"locked-{secrets.token_hex(4)}"
    bucket.mkdir(name)
    sns_fast.normalize(library, url := f"s3://{name}/out.zarr")
    before = objects_of(bucket, url)
    rule = {"Effect": "Deny", "Principal": "*", "Action": "s3:DeleteObject"}
    rule["Resource"] = f"arn:aws:s3:::{name}/{denied}"
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    bucket.call_s3("put_bucket_policy", Bucket=name, Policy=policy)
    with pytest.raises(sns_fast.StoreError, match=r"out\.zarr: .* deleting \S+ failed: Forbidden"):
        sns_fast.normalize(library, url, config={"synonyms": {"a": "b"}}, overwrite=True)
    if denied == "*":
        assert objects_of(bucket, url) == before


def test_a_killed_run_in_s3_is_resumed_by_a_cluster(bucket, url, library_store, tmp_path):
    (tmp_path / "c.toml").write_text(
        "[mix]\nexamples = 400\nwindow = 0.5\n[store]\nshard_examples = 4"
    )
    options = ("--source", library_store, "--config", tmp_path / "c.toml")
    with start("generate", url, *options) as process:
        wait_until(lambda: bucket.exists(f"{url}/train/current/c/3/0"))
        process.kill()
    with pytest.raises(sns_fast.StoreError, match="unfinished"):
        sns_fast.open_dataset(url)
    with DaskCluster(tmp_path) as cluster:
        cluster.add_worker()
        log = finish(start("generate", url, *options, "--scheduler", cluster.file))
    finish(start("generate", tmp_path / "local", *options))
    stored = objects_of(bucket, url)
    assert stored == files_of(tmp_path / "local")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        assert os.environ[name] not in log
        assert not any(os.environ[name].encode() in data for data in stored.values())


def read_row(split, queue):
    queue.put(split[5].current)


def test_a_forked_child_reads_after_its_parent(url, library):
    sns_fast.generate(url, library, config=SMALL)
    train, context = sns_fast.open_dataset(url)["train"], multiprocessing.get_context("fork")
    expected, queue = train[5].current, context.Queue()
    child = context.Process(target=read_row, args=(train, queue), daemon=True)
    child.start()
    assert np.array_equal(queue.get(timeout=60), expected)


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("s3://key:hunter2@bucket/out", "credentials and endpoints through the environment"),
        ("s3://bucket/out?token=hunter2", "credentials and endpoints through the environment"),
        ("s3://no-such-bucket/out", "bucket does not exist"),
        ("s3://bucket/a/../out", "cannot hold . or .."),
        ("s3://bucket", "s3://BUCKET/PATH"),
        ("ftp://127.0.0.1/out", "s3://BUCKET/PATH"),
    ],
)
def test_a_bad_url_is_an_error_with_no_secret(cli, bucket, library_store, out, cause):
    output = cli("generate", out, "--source", library_store, "--examples", 10, status=1)
    assert cause in output
    assert "hunter2" not in output


def test_a_server_that_is_down_is_an_error_with_no_secret():
    endpoint = {
        "AWS_ENDPOINT_URL": f"http://me:hunter2@127.0.0.1:{free_port()}",
        "AWS_MAX_ATTEMPTS": "1",
    }
    errors = finish(start("info", "s3://bucket/out", env=os.environ | endpoint), status=1)
    assert "s3://bucket/out: cannot read zarr.json" in errors
    assert "hunter2" not in errors
