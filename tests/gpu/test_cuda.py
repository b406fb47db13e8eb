import ctypes
import re
import sys
from importlib.metadata import distributions
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
import sns_models
from sns_fast.kernels import cuda, gpus
from tests.gpu.conftest import HOST
from tests.support.recipes import as_recipes, recipes, varied_recipes
from tests.support.signals import SMALL, files_of, load, small_library

RENDERING = ("trace", "change_harmonics", "change_cycle", "rescale_noise", "mix_by_4")


@pytest.fixture
def nvrtc():
    """The compiler from whichever of NVIDIA's wheels is installed."""
    wheels = (wheel for wheel in distributions() if wheel.name.startswith("nvidia-cuda-nvrtc"))
    for path in (path for wheel in wheels for path in wheel.files):
        if re.fullmatch(r"libnvrtc\.so\.\d+", path.name):
            return ctypes.CDLL(path.locate())
    pytest.skip("NVRTC is installed only on Linux")


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_nvrtc_compiles_the_source_without_warnings(nvrtc, architecture):
    program = ctypes.c_void_p()
    assert not nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), cuda.source().encode(), None, 0, None, None
    )
    options = [option.encode() for option in (*cuda.OPTIONS, f"-arch={architecture}")]
    failed = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*options)
    )

    def fetch(what):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        getattr(nvrtc, f"nvrtcGet{what}")(
            program, buffer := ctypes.create_string_buffer(size.value)
        )
        return buffer.value.decode()

    assert not failed, fetch("ProgramLog")
    assert "warning #" not in fetch("ProgramLog")
    for name in (*RENDERING, "measure_loads", "add_targets", "mix_by_1", "resample"):
        assert f".entry {name}(" in fetch("PTX")


@given(slots=recipes | varied_recipes, cycles=st.integers(1, 260) | st.sampled_from([250, 256]))
def test_mixing_equals_the_cpus_bit_for_bit(cupy, slots, cycles):
    cpu, gpu = (
        kind(small_library(), 80 * cycles) for kind in (sns_fast.Renderer, sns_fast.CudaRenderer)
    )
    assert gpu.loads(as_recipes(slots)).tobytes() == cpu.loads(as_recipes(slots)).tobytes()
    assert (
        gpu.on_device(as_recipes(slots)).get().tobytes() == cpu.current(as_recipes(slots)).tobytes()
    )
    found, expected = gpu.examples_on_device(as_recipes(slots)), cpu.examples(as_recipes(slots))
    for on_gpu, on_cpu in zip(found, expected, strict=True):
        assert on_gpu.get().tobytes() == on_cpu.astype(np.float32).tobytes()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_only_recipes_cross_to_the_gpu_and_targets_equal_the_cpus(
    cupy, library, preset, monkeypatch
):
    config = {"mix": {"labels": library.labels[:12], "window": 2.0}}
    dataset = sns_fast.plan(library, preset=preset, config=config, examples=300)
    renderer, train = sns_fast.CudaRenderer(dataset.library, 8000), dataset["train"]
    copied, copy = [], cupy.asarray
    monkeypatch.setattr(cupy, "asarray", lambda array: copied.append(array.nbytes) or copy(array))
    current, labels, power = (a.get() for a in renderer.examples_on_device(train.recipes()))
    assert copied == [32 * train.recipes().signature.size]
    assert np.array_equal(current, train[:].current)
    assert np.array_equal(labels, train[:].labels)
    assert np.array_equal(power, train[:].power)


def test_cycles_that_are_not_whole_packs(cupy):
    config = {"normalize": {"rate": 1050}, "simulator": {"devices": 3}, "mix": {"window": 4.0}}
    dataset = sns_fast.plan(config=config, examples=30)
    found = sns_fast.CudaRenderer(dataset.library, 4200).current(dataset["train"].recipes())
    assert found.tobytes() == dataset["train"][:].current.tobytes()


@pytest.mark.parametrize("examples", [0, 1, 104, 350])
def test_streamed_batches_are_ready_when_they_are_handed_out(cupy, library, examples):
    train = sns_fast.plan(library)["train"]
    stream = sns_fast.CudaRenderer(library, 20_000).stream(train.recipes(slice(examples)))
    assert b"".join(batch.tobytes() for batch in stream) == train[:examples].current.tobytes()


def test_the_next_batch_is_under_way_while_one_is_encoded(host_cupy, library):
    stream = sns_fast.CudaRenderer(library, 20_000).stream(
        sns_fast.plan(library)["train"].recipes()
    )
    next(stream)
    assert [name for name, _ in host_cupy.launches] == 2 * [*RENDERING]


@pytest.mark.parametrize(("rate", "amps"), [(1000, 5), (6400, 0.3), (44_100, 30), (100_000, 100)])
def test_resampling_agrees_with_the_cpus_to_one_grid_step(cupy, rate, amps):
    voltage, current = load(rate=rate, frequency=59.9, amps=amps, phase=-0.01, drift=0.1)
    current += np.random.default_rng(0).normal(0, amps / 20, len(current))
    source = sns_fast.Recording(voltage, current, rate, "fan")
    cpu, gpu = (sns_fast.normalize(source, device=device) for device in ("cpu", "cuda"))
    assert np.abs(gpu.current - cpu.current).max() <= 2**-13


def test_a_store_from_the_gpu_equals_the_cpus(cupy, store, library, tmp_path):
    sns_fast.generate(tmp_path / "gpu", library, config=SMALL, device="cuda")
    assert files_of(tmp_path / "gpu") == files_of(store)


def test_the_command_runs_both_kernels_on_the_device(host_cupy, cli):
    cli("generate", "out", "--examples", 10, "--device", "cuda")
    assert {name for name, _ in host_cupy.launches} == {"resample", *RENDERING}
    cli("verify", "out")


def test_bad_arguments_never_reach_a_kernel(cupy):
    def zeros(shape, dtype):
        return cupy.asarray(np.zeros(shape, dtype))

    good = {
        "signal": zeros(80, "f4"),
        "begin": zeros(2, "f8"),
        "end": cupy.asarray(np.full(2, 40.0)),
        "table": zeros((3, 16), "f4"),
        "out": zeros((2, 80), "f4"),
    }
    cuda.resample_cuda(**good)
    for name, bad in (
        ("signal", np.zeros(80, "f4")),
        ("signal", zeros(160, "f4")[::2]),
        ("begin", zeros(2, "f4")),
        ("end", zeros(3, "f8")),
        ("table", zeros(16, "f4")),
        ("out", zeros((1, 80), "f4")),
    ):
        with pytest.raises((TypeError, ValueError), match=f"^{name} must"):
            cuda.resample_cuda(**good | {name: bad})
    renderer = sns_fast.CudaRenderer(small_library(), 800)
    for render in (renderer.on_device, renderer.examples_on_device):
        with pytest.raises(ValueError, match="index must be"):
            render(sns_fast.Recipes([[64]], [[0]]))


def test_fresh_batches_are_queued_on_torchs_stream_and_copy_the_library_once(
    host_cupy, library, monkeypatch
):
    stream, copied, copy = host_cupy.Stream(non_blocking=True), [], host_cupy.asarray
    torchs = SimpleNamespace(cuda_stream=stream.ptr)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda gpu: torchs)
    monkeypatch.setattr(host_cupy, "asarray", lambda a, **_: copied.append(a.size) or copy(a))
    data = sns_models.Mixtures(sns_fast.plan(library, config=SMALL), fresh=True, variety=1)
    for epoch in range(3):
        batch = data.batch(range(8), epoch, "cuda:1")
        assert batch["current"].isnan().all()  # nothing has waited for the stream
        stream.synchronize()
        for name, expected in data.batch(range(8), epoch).items():
            assert torch.equal(batch[name], expected)
    assert copied.count(library.current.size) == 1
    assert {gpu for _, gpu in host_cupy.launches} == {1}


def test_a_batch_reaches_torch_without_leaving_the_gpu(real_cupy, library):
    train = sns_fast.plan(library)["train"]
    batch = sns_fast.CudaRenderer(library, 20_000).on_device(train.recipes(slice(8)))
    tensor = torch.from_dlpack(batch)
    assert tensor.is_cuda
    assert tensor.data_ptr() == batch.data.ptr
    assert np.array_equal(tensor.cpu(), train[:8].current)


def test_each_worker_takes_its_own_gpu(host_kernels, library, store, tmp_path):
    pytest.importorskip("distributed")
    from tests.support.processes import DaskCluster

    with DaskCluster(tmp_path) as cluster:
        for _ in range(2):
            cluster.add_worker(PYTHONPATH=str(HOST), HOST_KERNELS=str(host_kernels))
        sns_fast.generate(
            tmp_path / "gpu", library, config=SMALL, device="cuda", scheduler=cluster.client
        )
        taken = cluster.client.run(gpus.ours)
        assert sorted(taken.values()) == [0, 1]
        # Dask may give every task to one worker, so the other need not have launched anything.
        used = cluster.client.run(lambda: {gpu for _, gpu in sys.modules["cupy"].launches})
        assert any(used.values())
        assert all(used[worker] <= {gpu} for worker, gpu in taken.items())
        assert files_of(tmp_path / "gpu") == files_of(store)

        cluster.add_worker(PYTHONPATH=str(HOST), HOST_GPUS="0")
        with pytest.raises(sns_fast.ClusterError, match=r"the worker .* needs a GPU"):
            sns_fast.generate(
                store, library, device="cuda", scheduler=cluster.client, overwrite=True
            )


def test_asking_for_a_gpu_where_there_is_none(host_cupy, cli, store, monkeypatch):
    before = files_of(store)
    monkeypatch.setenv("HOST_GPUS", "0")
    assert "found none" in cli("generate", store, "--device", "cuda", "--overwrite", status=1)
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "extra cuda12" in cli("generate", store, "--device", "cuda", "--overwrite", status=1)
    assert files_of(store) == before


def test_the_zoo_renders_and_trains_on_the_gpu(real_cupy, store, tmp_path):
    data = sns_models.Mixtures(store)
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            batch = data.batch(range(8), device="cuda")
            for name, expected in data.batch(range(8)).items():
                assert batch[name].is_cuda
                assert torch.equal(batch[name].cpu(), expected)
    run = sns_models.train("cold-small", store, tmp_path / "run", steps=20, devices=1)
    assert run.outcome.hardware.endswith("16-mixed")
    assert sns_models.evaluate(run, device="cuda").examples == 10
