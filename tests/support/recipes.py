"""Random recipes over `small_library`, for property tests. A slot is a tuple of its columns."""

import numpy as np
from hypothesis import strategies as st

import sns_fast

slots = st.tuples(
    st.integers(-1, 63),
    st.integers(-450, 300),
    st.integers(-800, 32_000),
    st.just(1.0) | st.floats(0.25, 2, width=32),
    st.just(-1) | st.integers(0, 2**31 - 1),
)
recipes = st.lists(slots, min_size=1, max_size=12)

seeds = st.integers(0, 2**31 - 1)
changes = st.tuples(st.just(-1) | seeds, seeds, st.just(0.0) | st.floats(0, 4, width=32))
varied_recipes = st.lists(st.builds(tuple.__add__, slots, changes), min_size=1, max_size=12)


def as_recipes(slots):
    signature, start, *rest = (np.array([column]) for column in zip(*slots, strict=True))
    return sns_fast.Recipes(signature, 80 * start, *rest)
