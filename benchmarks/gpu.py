"""What users call on a GPU: batches, `train`, `evaluate` and `generate`; and the mixing kernel."""

import numpy as np
import torch

import sns_fast
import sns_models
from benchmarks import training
from benchmarks.common import Row, beaten, race, real_library, scratch, seconds_to_disk, sized
from benchmarks.mixing import bytes_moved
from sns_fast.kernels.cuda import require_gpu
from sns_fast.kernels.mix_cuda import DeviceBank

KERNEL_BATCH, KERNEL_REPEATS = 8192, 20
BATCHES = (128, 1024, 8192)
RENDERED, GENERATED = sized(2**17, max(BATCHES)), sized(100_000, 200)


def batch_rows(library):
    """Fresh `default` mixtures, from their indexes to tensors on the GPU."""
    data = sns_models.Mixtures(sns_fast.plan(library, examples=RENDERED), fresh=True)
    order = np.random.default_rng(0).permutation(RENDERED)

    def from_the_cpu(rows):
        return [tensor.cuda() for tensor in data.batch(rows).values()]

    def repeated(make, batches):
        def run():
            for rows in batches:
                make(rows)
            torch.cuda.synchronize()

        return run

    for size in BATCHES:
        batches, few = order.reshape(-1, size), order[: max(BATCHES)].reshape(-1, size)
        ours, plain = race(
            {
                "ours": repeated(lambda rows: data.batch(rows, device="cuda"), batches),
                "plain": repeated(from_the_cpu, few),
            }
        ).values()
        ours, plain = batches.size / ours, few.size / plain
        yield Row(
            f"Fresh batches of {size:,} with their targets, planning included",
            f"{ours:,.0f}/s",
            beaten("Ours, rendered on one core and copied", f"{plain:,.0f}/s", ours / plain),
        )


def gather_and_sum(cupy, cycles, source):
    """Gather whole cycles, one slot at a time; the last row of `cycles` is silence."""
    total = cupy.zeros((len(source), source.shape[2], cycles.shape[1]), np.float32)
    for slot in range(source.shape[1]):
        total += cycles[source[:, slot]]
    return total.reshape(len(source), -1)


def kernel_row(cupy, library):
    dataset = sns_fast.plan(library, preset="paper", examples=KERNEL_BATCH)
    library, renderer, recipes = dataset.library, dataset.renderer, dataset["train"].recipes()
    bank = DeviceBank(renderer.bank, renderer.cycles, len(dataset.labels))
    traced, now = bank.trace(recipes.loads), cupy.arange(renderer.cycles)
    playing = (traced.times[..., :1] <= now) & (now < traced.times[..., 1:])
    source = cupy.where(playing, traced.source, -1)
    cycles = cupy.asarray(np.pad(library.current.reshape(-1, 80), ((0, 1), (0, 0))))
    out, copy = bank.mix(traced), bank.mix(traced)
    assert bool((out == gather_and_sum(cupy, cycles, source)).all())

    def repeated(step):
        def run():
            for _ in range(KERNEL_REPEATS):
                step()
            cupy.cuda.Device().synchronize()

        return run

    steps = {
        "ours": lambda: bank.mix(traced),
        "plain": lambda: gather_and_sum(cupy, cycles, source),
        "copy": lambda: cupy.copyto(copy, out),
    }
    times = race({name: repeated(step) for name, step in steps.items()})
    ours, plain, copying = (time / KERNEL_REPEATS for time in times.values())
    moved = bytes_moved(library, recipes, renderer.window)
    return Row(
        "The mixing kernel alone, on the paper's mixtures",
        f"{KERNEL_BATCH / ours:,.0f}/s, which moves {moved / ours / 1e9:,.0f} GB/s",
        beaten("CuPy", f"{KERNEL_BATCH / plain:,.0f}/s", plain / ours),
        f"A copy moves {2 * out.nbytes / copying / 1e9:,.0f} GB/s",
    )


def generating_row(library):
    def rate(device):
        def write(path):
            sns_fast.generate(path, library, examples=GENERATED, device=device)

        with scratch() as folder:
            elapsed = min(seconds_to_disk(write, folder / "out")[0] for _ in range(2))
        return 1.2 * GENERATED / elapsed  # validation and test get a tenth each

    cpu, cuda = rate("cpu"), rate("cuda")
    baseline = beaten("Ours, on the CPU", f"{cpu:,.0f}/s", cuda / cpu)
    return Row("`generate --device cuda`", f"{cuda:,.0f}/s", baseline)


def rows():
    cupy, library = require_gpu(), real_library()
    yield from batch_rows(library)
    yield kernel_row(cupy, library)
    yield generating_row(library)
    yield from training.gpu_rows(library)
