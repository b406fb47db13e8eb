"""The CUDA mixing kernel beside the device's copy bandwidth and a CuPy gather-and-sum."""

import numpy as np

import sns_fast
from benchmarks.common import race, real_library, scratch, seconds_to_disk, show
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


def main():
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
    show(
        f"Mixing on {name} (a plain copy reads and writes {bandwidth / 1e9:,.0f} GB/s)",
        ["Path", "Examples/s", "Against CuPy", "Of the copy's bandwidth"],
        [
            [
                path,
                f"{BATCH / time:,.0f}",
                f"{times['CuPy gather and sum'] / time:.1f}",
                f"{moved / time / bandwidth:.0%}",
            ]
            for path, time in times.items()
        ],
    )
    with scratch() as folder:

        def rate(device):
            def write(path):
                sns_fast.generate(path, library, config=CONFIG, device=device)

            best = min(seconds_to_disk(write, folder / "out")[0] for _ in range(3))
            return f"{EXAMPLES / best:,.0f}"

        show(
            "Generating, best of 3",
            ["Device", "Examples/s"],
            [[d, rate(d)] for d in ("cpu", "cuda")],
        )
