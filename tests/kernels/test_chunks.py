"""The kernels that write and read a piece of a shard, against Blosc and Google's CRC32C."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import google_crc32c
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding, ir
from numcodecs import blosc

import sns_fast
import sns_models
from sns_fast.kernels import chunks, crc
from sns_fast.store import dataset
from sns_fast.store.files import Files, LocalFiles
from tests.support.signals import SMALL, arrays_of

GUARD = 256


def wave(samples, noise, seed):
    rng = np.random.default_rng(seed)
    values = np.resize(rng.normal(0, 5, 80), samples) + rng.normal(0, noise, samples)
    return np.float32(np.round(values * 8192) / 8192)


def sealed(frame):
    return bytes(frame) + google_crc32c.value(bytes(frame)).to_bytes(4, "little")


def encoded(values):
    out, sizes = np.empty(chunks.chunk_bound(len(values)), np.uint8), np.empty(1, np.int64)
    return out[: chunks.encode_chunks(values[None], 10, out, sizes)].tobytes()


def decoded(chunk, samples):
    """The fault and the values. Whatever the chunk holds, nothing beside them is written."""
    data = np.frombuffer(chunk + bytes(64), np.uint8)[None].copy()
    room, tags = np.full(samples + 2 * GUARD, 7, np.float32), np.empty((1, 0), np.uint8)
    _, fault = chunks.decode_chunks(data, tags, np.array([len(chunk)]), room[None, GUARD:-GUARD])
    assert (room[:GUARD] == 7).all()
    assert (room[-GUARD:] == 7).all()
    return fault, room[GUARD:-GUARD]


waves = st.builds(
    wave,
    samples=st.integers(1, 600) | st.integers(600, 30_000) | st.just(600_004),
    noise=st.sampled_from([0, 1e-4, 1e-2, 1e4]),
    seed=st.integers(0, 2**32),
)


@given(values=waves)
def test_a_chunk_is_a_blosc_frame_and_its_crc32c(values):
    chunk = encoded(values)
    assert chunk == sealed(chunk[:-4])
    assert blosc.decompress(chunk[:-4]) == values.tobytes()
    fault, found = decoded(chunk, len(values))
    assert (fault, found.tobytes()) == (chunks.SOUND, values.tobytes())


@given(values=waves, level=st.integers(0, 9), block=st.sampled_from([0, 256, 1000, 4096]))
def test_we_decode_what_blosc_writes(values, level, block):
    frame = blosc.compress(values, b"lz4", level, blosc.BITSHUFFLE, block)
    fault, found = decoded(sealed(frame), len(values))
    assert (fault, found.tobytes()) == (chunks.SOUND, values.tobytes())
    assert decoded(sealed(frame), len(values) + 1)[0] == chunks.BAD_FRAME


@settings(max_examples=400)
@given(edits=st.lists(st.tuples(st.integers(0, 60) | st.integers(0, 10**4), st.integers(0, 255))))
def test_a_malformed_frame_under_a_good_checksum_is_refused_or_read_as_blosc_reads_it(edits):
    frame = bytearray(encoded(wave(804, 1e-3, 0))[:-4])
    for position, byte in edits:
        frame[2 + position % (len(frame) - 2)] = byte
    fault, found = decoded(sealed(frame), 804)
    assert fault in (chunks.SOUND, chunks.BAD_FRAME)
    if not edits:
        assert found.tobytes() == blosc.decompress(frame)
    assert decoded(sealed(frame[:-1]), 804)[0] == chunks.BAD_FRAME


def test_a_processor_without_the_crc_instruction_or_wide_vectors_writes_the_same_bytes(tmp_path):
    values = wave(20_004, 1e-2, 0)
    np.save(tmp_path / "values.npy", values)
    script = (
        "import sys, numpy as np; from sns_fast.kernels import chunks;"
        "values, out = np.load('values.npy')[None], np.empty(10**5, np.uint8);"
        "size = chunks.encode_chunks(values, 10, out, np.empty(1, np.int64));"
        "sys.stdout.buffer.write(out[:size].tobytes())"
    )
    # Users set the second to debug their own code, and ours must run all the same.
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_DISABLE_JIT": "1"}
    found = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert found == encoded(values)


@pytest.mark.parametrize(
    ("triple", "features", "instruction"),
    [
        ("x86_64-unknown-linux-gnu", "+sse4.2,+crc32", "crc32q"),
        ("aarch64-unknown-linux-gnu", "+neon,+crc", "crc32cx"),
        ("x86_64-unknown-linux-gnu", "+sse2,-sse4.2", None),
        ("aarch64-unknown-linux-gnu", "+neon", None),
        ("powerpc64le-unknown-linux-gnu", "+altivec", None),
    ],
)
def test_the_crc_instruction_is_used_only_where_it_exists(triple, features, instruction):
    module, word = ir.Module(), ir.IntType(64)
    function = ir.Function(module, ir.FunctionType(word, [word, word]), "step")
    builder = ir.IRBuilder(function.append_basic_block())
    result = crc.emit_instruction(builder, triple, features, *function.args)
    assert (result is None) == (instruction is None)
    if instruction:
        builder.ret(result)
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        try:
            machine = binding.Target.from_triple(triple).create_target_machine(features=features)
        except RuntimeError:
            pytest.skip(f"this build of llvmlite cannot compile for {triple}")
        assert instruction in machine.emit_assembly(binding.parse_assembly(str(module)))


def test_the_kernel_and_python_gather_the_same_parts(tmp_path):
    content = np.random.default_rng(0).bytes(1000)
    for name in ("a", "ab", "\xe9"):
        (tmp_path / name).write_bytes(content[len(name) :])
    files, keys = LocalFiles(tmp_path), ["ab", "a", "a", "\xe9", "ab"]
    places = np.array([[[900, 16], [10 * row, 30 + row]] for row in range(5)])
    for gather in (LocalFiles.gather, Files.gather):
        out = np.ones((5, 60), np.uint8)
        gather(files, keys, places, out)
        for row, key in enumerate(keys):
            file = content[len(key) :]
            expected = file[900:916] + file[10 * row :][: 30 + row]
            assert out[row].tobytes() == expected.ljust(60, b"\1")
        gather(files, ["a"], np.array([[[995, 8]]]), out)
        assert out[0, :8].tobytes() == content[-4:] + bytes(4)
        with pytest.raises(FileNotFoundError):
            gather(files, ["a", "b"], places[:2], out)


@pytest.mark.parametrize(
    ("damage", "cause"), [("deleted", "missing"), ("cut", "truncated"), ("other", "another store")]
)
def test_a_shard_that_changes_after_its_index_was_read_is_refused(store, library, damage, cause):
    train, shard = sns_fast.open_dataset(store)["train"], store / "train/current/c/1/0"
    train[:]
    if damage == "other":
        # The same examples, so that only the tag tells the stores apart.
        sns_fast.generate(store, library, config=SMALL, examples=101, overwrite=True)
    elif damage == "cut":
        shard.write_bytes(shard.read_bytes()[:-1000])
    else:
        shard.unlink()
    with pytest.raises(sns_fast.StoreError, match=f"train/current/c/1/0: .*{cause}"):
        train[[20, 17]]


def test_tables_too_large_to_hold_give_the_same_examples(store, monkeypatch):
    monkeypatch.setattr(dataset, "_TABLE_BYTES_HELD", 0)
    plain, rows = arrays_of(store), [99, 3, 50]
    for name, values in vars(sns_fast.open_dataset(store)["train"][rows]).items():
        assert np.array_equal(values, plain[f"train/{name}"][rows])


@contextmanager
def counting_calls():
    """Counts calls of Python and C functions from Python, on this thread and on new ones."""
    calls = []

    def profile(frame, event, argument):
        if event in ("call", "c_call"):
            calls.append(None)

    threading.setprofile(profile)
    sys.setprofile(profile)
    try:
        yield calls
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


def test_writing_verifying_and_reading_rarely_enter_python(library, tmp_path):
    """Threads scale only as far as they stay out of Python, which two cores would hide."""

    def calls_of(examples):
        store = tmp_path / str(examples)
        config = {
            "split": {"fractions": [1, 0, 0]},
            "store": {"shard_examples": 4096},  # as in any large store of short windows
            "mix": {"examples": examples, "window": 0.1, "min_on": 0.1},
        }
        with counting_calls() as writing:
            sns_fast.generate(store, library, config=config)
        with counting_calls() as verifying:
            assert sns_fast.verify(store)
        return np.array([len(writing), len(verifying)])

    calls_of(10)
    # The difference leaves out what a run costs once.
    writing, verifying = (calls_of(2**16) - calls_of(2**15)) / 2**15
    assert writing < 0.25
    assert verifying < 1
    data = sns_models.Mixtures(tmp_path / str(2**16))
    batches = np.random.default_rng(0).integers(len(data), size=(30, 64))
    data.batch(batches.ravel())
    with counting_calls() as reading:
        for batch in batches:
            data.batch(batch)
    assert len(reading) / batches.size < 1
