import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numcodecs import blosc

import sns_fast
from sns_fast.kernels.encode import encode_rows, frame_bound
from tests.support.recipes import as_recipes, recipes
from tests.support.signals import UNVARIED, small_library, watts


def split_mix(state, index):
    value = (state + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def course(library, signature, walk):
    """A load's cycles one after another, from the definition in docs/store.md."""
    cycle = library.settings.cycle
    begin, end = (int(a[signature]) // cycle for a in (library.steady.begin, library.steady.end))
    if walk < 0 or not end:
        yield from range(library.length[signature] // cycle)
        return
    yield from range(end)
    rewind, at = library.steady.rewind[library.offset[signature] // cycle :].tolist(), end - 1
    for turn in itertools.count():
        u, v = ((split_mix(split_mix(walk, turn), n) >> 11) / 2**53 for n in (0, 1))
        target = begin + int(u * (at - begin))
        while at > target and rewind[at]:
            yield (at := at - rewind[at])
        for _ in range(1 + int(v * (end - 1 - at))):
            yield (at := at + 1)


def placed(library, signature, start, stop, gain, walk, cycles):
    """One load, cycle by cycle from the definition of a recipe. `stop` is in samples."""
    out = np.zeros((cycles, library.settings.cycle), np.float32)
    recorded = library[signature].reshape(-1, out.shape[1]) * np.float32(gain)
    times = range(start, cycles if signature >= 0 else start)
    for now, cycle in zip(times, course(library, signature, int(walk)), strict=False):
        if now >= 0:
            out[now] += np.rint(recorded[cycle] * 8192) / 8192
    return np.where(np.arange(out.size) < stop, out.ravel(), np.float32(0))


@given(slots=recipes, cycles=st.integers(1, 400), data=st.data())
def test_a_mixture_is_the_sum_of_its_loads_bit_for_bit_in_any_order(slots, cycles, data):
    library = small_library()
    renderer = sns_fast.Renderer(library, 80 * cycles)
    mixture = renderer.current(as_recipes(slots))[0]
    loads = [placed(library, *slot, cycles) for slot in slots]
    assert np.array_equal(renderer.loads(as_recipes(slots))[0], loads)
    assert sum(data.draw(st.permutations(loads))).tobytes() == mixture.tobytes()
    assert np.array_equal(np.sum(loads, axis=0, dtype=np.float64), mixture)
    assert (
        renderer.current(as_recipes(data.draw(st.permutations(slots)))).tobytes()
        == mixture.tobytes()
    )


@given(slots=recipes, cycles=st.integers(1, 400))
def test_active_power_adds_up(slots, cycles):
    library = small_library()
    renderer = sns_fast.Renderer(library, 80 * cycles)
    (present,), (power,) = renderer.targets(as_recipes(slots))
    timelines = renderer.timelines(as_recipes(slots))
    # Rounding a sample to the grid moves a cycle's power by at most this.
    rounding = 311 * 2 / np.pi * 2**-14 * sum(slot[3] != 1 for slot in slots)
    expected, drawing = np.zeros(16), set()
    for number, slot in enumerate(slots):
        load = placed(library, *slot, cycles).reshape(-1, 80)
        expected[library.label[slot[0]]] += watts(load)
        by_cycle = list(map(watts, load))
        assert timelines.power[0, number] == pytest.approx(by_cycle, rel=1e-6, abs=1e-4 + rounding)
        if len(on := np.flatnonzero(load.any(axis=1))):
            times = timelines.on[0, number], timelines.off[0, number]
            assert times == pytest.approx((on[0] / 50, min((on[-1] + 1) / 50, slot[2] / 4000)))
            drawing.add(library.label[slot[0]])
    assert power == pytest.approx(expected, rel=1e-6, abs=1e-4 + rounding)
    assert power.sum() == pytest.approx(
        watts(renderer.current(as_recipes(slots))), rel=1e-6, abs=1e-3 + rounding
    )
    assert set(np.flatnonzero(present)) == drawing


@pytest.mark.parametrize("cycle", [8, 21, 100])
def test_cycles_that_are_no_whole_vectors(cycle):
    config = {"normalize": {"rate": 50 * cycle}, "simulator": {"devices": 3, "recordings": 1}}
    dataset = sns_fast.plan(config=config | {"mix": UNVARIED}, examples=30)
    for e in dataset["train"]:
        slots = zip(e.signature, e.start // cycle, e.stop, e.gain, e.walk, strict=True)
        assert np.array_equal(e.current, sum(placed(dataset.library, *s, 250) for s in slots))


def test_a_signature_and_a_start_alone_give_the_load_as_recorded(library):
    current = sns_fast.Renderer(library, 80_000).current(sns_fast.Recipes([[3]], [[160]]))[0]
    assert np.array_equal(current, np.pad(library[3], (160, 80_000 - 160 - library.length[3])))


@pytest.mark.parametrize(
    ("signature", "start", "gain"),
    [(64, 0, 1), (-2, 0, 1), (0, 1, 1), (0, 80 * 2**32, 1), (0, 0, np.nan), (0, 0, 0), (0, 0.0, 1)],
)
def test_a_bad_recipe_never_reaches_the_kernel(library, signature, start, gain):
    with pytest.raises(ValueError, match="must be"):
        sns_fast.Renderer(library, 800).current(
            sns_fast.Recipes([[signature]], [[start]], gain=[[gain]])
        )


def round_trip(rows, period):
    bound = frame_bound(rows.shape[1])
    out, sizes = np.full(len(rows) * bound + 256, 0xAA, np.uint8), np.empty(len(rows), np.int64)
    encode_rows(rows, period, 0, out, sizes)
    assert (out[sizes[:-1].sum() + bound :] == 0xAA).all()
    frames = np.split(out[: sizes.sum()], np.cumsum(sizes)[:-1])
    assert b"".join(map(blosc.decompress, frames)) == rows.tobytes()
    return sizes.sum() / rows.nbytes


@given(
    samples=st.one_of(st.integers(1, 600), st.integers(600, 30_000), st.just(600_000)),
    period=st.integers(1, 120),
    noise=st.sampled_from([0, 1e-4, 1e-2, 1]),
    seed=st.integers(0, 2**32),
)
def test_blosc_decodes_what_our_encoder_writes(samples, period, noise, seed):
    rng = np.random.default_rng(seed)
    wave = np.resize(rng.normal(0, 5, 8 * period), samples) + rng.normal(0, noise, samples)
    rows = (
        np.round(np.stack([wave, wave * (np.arange(samples) % 997 < 600), wave * 0]) * 8192) / 8192
    )
    anything = rng.integers(0, 2**32, (1, samples), np.uint32)
    round_trip(np.concatenate([rows.astype("f4"), anything.view("f4")]), period)


def test_real_mixtures_take_at_most_55_percent(real_library):
    train = sns_fast.plan(real_library, preset="paper", examples=300)["train"]
    assert round_trip(train[:].current, 10) < 0.55


def test_giving_a_slice_of_recipes_another_column_leaves_the_whole_as_it_was():
    whole = sns_fast.Recipes(np.zeros((4, 2), int), np.zeros((4, 2), int))
    part = whole[:2]
    part.gain = 2 * part.gain
    assert (part.gain == 2).all()
    assert (whole.gain == 1).all()
