import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numcodecs import blosc

import sns_fast
from sns_fast.kernels.encode import encode_rows, frame_bound
from tests.signals import small_library, watts

slots = st.tuples(st.integers(-1, 63), st.integers(-450, 300))
recipes = st.lists(slots, min_size=1, max_size=12)


def as_recipes(slots):
    signature, start = np.array(slots).T
    return sns_fast.Recipes(signature[None], 80 * start[None])


def placed(library, signature, start, window):
    """One load, sample by sample from the definition of a recipe."""
    source = np.arange(window) - start
    inside = (signature >= 0) & (source >= 0) & (source < library.length[signature])
    return np.where(inside, library[signature].take(source, mode="clip"), np.float32(0))


@given(slots=recipes, cycles=st.integers(1, 260), data=st.data())
def test_a_mixture_is_the_sum_of_its_loads_bit_for_bit_in_any_order(slots, cycles, data):
    library, window = small_library(), 80 * cycles
    renderer = sns_fast.Renderer(library, window)
    mixture = renderer.current(as_recipes(slots))[0]
    loads = [placed(library, signature, 80 * start, window) for signature, start in slots]
    assert np.array_equal(renderer.loads(as_recipes(slots))[0], loads)
    assert sum(data.draw(st.permutations(loads))).tobytes() == mixture.tobytes()
    assert np.array_equal(np.sum(loads, axis=0, dtype=np.float64), mixture)
    assert (
        renderer.current(as_recipes(data.draw(st.permutations(slots)))).tobytes()
        == mixture.tobytes()
    )


@given(slots=recipes, cycles=st.integers(1, 260))
def test_active_power_adds_up(slots, cycles):
    library, window = small_library(), 80 * cycles
    renderer = sns_fast.Renderer(library, window)
    (present,), (power,) = renderer.targets(as_recipes(slots))
    expected = np.zeros(16)
    for signature, start in slots:
        expected[library.label[signature]] += watts(placed(library, signature, 80 * start, window))
    assert power == pytest.approx(expected, rel=1e-6, abs=1e-4)
    assert power.sum() == pytest.approx(
        watts(renderer.current(as_recipes(slots))), rel=1e-6, abs=1e-3
    )
    assert set(np.flatnonzero(present)) == {library.label[s] for s, _ in slots if s >= 0}


def test_cycles_shorter_than_a_vector():
    config = {"normalize": {"rate": 1050}, "simulator": {"devices": 3, "recordings": 1}}
    dataset = sns_fast.plan(config=config, examples=30)
    for example in dataset["train"]:
        loads = map(placed, [dataset.library] * 10, example.signature, example.start, [5250] * 10)
        assert np.array_equal(example.current, sum(loads))


@pytest.mark.parametrize(("signature", "start"), [(64, 0), (-2, 0), (0, 1), (0, 80 * 2**32)])
def test_a_bad_recipe_never_reaches_the_kernel(library, signature, start):
    with pytest.raises(ValueError, match="must be"):
        sns_fast.Renderer(library, 800).current(
            sns_fast.Recipes(np.array([[signature]]), np.array([[start]]))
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
