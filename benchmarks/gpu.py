"""The CUDA mixing kernel beside the device's copy bandwidth and a CuPy gather-and-sum."""

import numpy as np

import sns_fast
from benchmarks.common import Row, beaten, race, real_library, scratch, seconds_to_disk
from benchmarks.generating import CONFIG, EXAMPLES
from benchmarks.mixing import bytes_moved
from sns_fast.kernels.cuda import mix_cuda, require_gpu

BATCH = 8192
REPEATS = 20


def gather_and_sum(cupy, cycles, source):
    """Gather whole cycles, one slot at a time; the last row of `cycles` is silence."""
    total = cupy.zeros((len(source), source.shape[2], cycles.shape[1]), np.float32)
    for slot in range(source.shape[1]):
        total += cycles[source[:, slot]]
    return total.reshape(len(source), -1)


def rows():
    cupy = require_gpu()
    dataset = sns_fast.plan(real_library(), preset="paper", examples=BATCH)
    library, window, recipes = dataset.library, dataset.renderer.window, dataset["train"].recipes()
    cycle = library.settings.cycle
    current = cupy.asarray(np.pad(library.current, (0, cycle)))
    source, gain, stop = map(cupy.asarray, dataset.renderer.trace(recipes))
    out, copy = (cupy.empty((BATCH, window), np.float32) for _ in range(2))
    steps = {
        "CUDA kernel": lambda: mix_cuda(current, source, gain, stop, out),
        "CuPy gather and sum": lambda: gather_and_sum(cupy, current.reshape(-1, cycle), source),
        "copy": lambda: cupy.copyto(copy, out),
    }
    steps["CUDA kernel"]()
    assert bool((out == steps["CuPy gather and sum"]()).all())

    def repeated(step):
        def run():
            for _ in range(REPEATS):
                step()
            cupy.cuda.Device().synchronize()

        return run

    times = {
        name: time / REPEATS
        for name, time in race({n: repeated(s) for n, s in steps.items()}).items()
    }
    bandwidth, moved = 2 * out.nbytes / times.pop("copy"), bytes_moved(library, recipes, window)
    name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    ours, plain = times.values()
    yield Row(
        f"Mixing alone, on {name}",
        f"{BATCH / ours:,.0f}/s, which moves {moved / ours / 1e9:,.0f} GB/s",
        beaten("CuPy", f"{BATCH / plain:,.0f}/s", plain / ours),
        f"A copy moves {bandwidth / 1e9:,.0f} GB/s",
    )
    with scratch() as folder:

        def rate(device):
            def write(path):
                sns_fast.generate(path, library, config=CONFIG, device=device)

            return EXAMPLES / min(seconds_to_disk(write, folder / "out")[0] for _ in range(3))

        cpu, cuda = rate("cpu"), rate("cuda")
    baseline = beaten("Ours, on the CPU", f"{cpu:,.0f}/s", cuda / cpu)
    yield Row("`generate --device cuda`", f"{cuda:,.0f}/s", baseline)
