"""The mixing kernel on one core, beside NumPy and the memory's bandwidth."""

import numpy as np

import sns_fast
from benchmarks.common import Row, beaten, race, real_library, sized

EXAMPLES = sized(8192, 512)
BATCH = 512


def slice_sums(library, recipes, out):
    """What a careful NumPy user would write."""
    current, offsets, lengths = library.current, library.offset.tolist(), library.length.tolist()
    window = out.shape[1]
    for row, signatures, starts in zip(
        out, recipes.signature.tolist(), recipes.start.tolist(), strict=True
    ):
        row[:] = 0
        for signature, start in zip(signatures, starts, strict=True):
            if signature >= 0:
                begin, end = max(start, 0), min(start + lengths[signature], window)
                first = offsets[signature] + begin - start
                row[begin:end] += current[first : first + end - begin]
    return out


def bytes_moved(library, recipes, window):
    """What any mixer must read and write."""
    ends = np.minimum(recipes.start + library.length[recipes.signature], window)
    read = (ends - np.maximum(recipes.start, 0))[recipes.signature >= 0].sum()
    return 4 * (read + len(recipes) * window)


def rows():
    dataset = sns_fast.plan(real_library(), preset="paper", examples=EXAMPLES)
    library, renderer, recipes = dataset.library, dataset.renderer, dataset["train"].recipes()
    batches = [recipes[first : first + BATCH] for first in range(0, EXAMPLES, BATCH)]
    out = np.empty((BATCH, renderer.window), np.float32)
    assert np.array_equal(slice_sums(library, batches[0], out), renderer.current(batches[0]))
    source, target = np.ones((2, 2**26), np.float32)
    times = race(
        {
            "ours": lambda: [renderer.current(batch, out) for batch in batches],
            "NumPy": lambda: [slice_sums(library, batch, out) for batch in batches],
            "copy": lambda: np.copyto(target, source),
        },
        rounds=9,
    )
    moved = bytes_moved(library, recipes, renderer.window)
    ours, plain = EXAMPLES / times["ours"], EXAMPLES / times["NumPy"]
    yield Row(
        "Adding up the loads of the paper's mixtures",
        f"{ours:,.0f}/s, which moves {moved / times['ours'] / 1e9:.0f} GB/s",
        beaten("NumPy", f"{plain:,.0f}/s", ours / plain),
        f"A copy moves {2 * source.nbytes / times['copy'] / 1e9:.0f} GB/s",
    )
