import math
from collections import Counter

import numpy as np
import pytest

import sns_fast
from tests.support.signals import PLAIN, load, recordings

# (combinations, examples) for w from 2 to 10, written out from the paper's corrected tables.
LIMITS = {
    "train": {
        3: (2000, 24000),
        4: (2000, 24000),
        6: (4000, 24000),
        8: (8000, 24000),
        10: (8000, 24000),
    },
    "validation": {w: (2000 if w < 5 else 4000, 4000) for w in range(2, 11)},
    "test": {w: (2000 if w < 5 else 4000 if w < 8 else 12000, 12000) for w in range(2, 11)},
}


def loads_of(split):
    return (split.recipes().signature >= 0).sum(axis=1)


def representations(dataset, split):
    """How often each set of signatures occurs, under each combination of labels."""
    found = {}
    for row in dataset[split].recipes().signature.tolist():
        signatures = tuple(sorted(signature for signature in row if signature >= 0))
        labels = tuple(dataset.library.label[list(signatures)].tolist())
        found.setdefault(labels, Counter())[signatures] += 1
    return found


@pytest.fixture(scope="module")
def many():
    """18 labels with 3 to 20 recordings."""
    return sns_fast.normalize(recordings({f"l{n:02}": 3 + n for n in range(18)}))


def test_labels_and_signatures_are_drawn_evenly(library):
    dataset = sns_fast.plan(library, config={"mix": PLAIN})
    assert list(map(len, dataset.values())) == [10_000, 1000, 1000]
    assert np.abs(np.bincount(loads_of(dataset["train"]))[1:] - 1000).max() < 110
    signature = dataset["train"].recipes().signature
    labels = np.sort(np.where(signature < 0, -np.arange(1, 11), library.label[signature]))
    assert np.diff(labels).all()
    uses = np.bincount(signature[signature >= 0])[np.unique(signature)[1:]]
    assert len(uses) == np.count_nonzero(dataset.signature_split == 0)
    assert uses.std() < 2 * np.sqrt(uses.mean())


@pytest.mark.parametrize("split", LIMITS)
def test_the_paper_preset_follows_the_limits(many, split):
    dataset = sns_fast.plan(many, preset="paper")
    sizes = np.bincount(many.label[dataset.signature_split == list(LIMITS).index(split)])
    found = representations(dataset, split)
    assert {len(labels) for labels in found} == set(LIMITS[split]) | (
        {1} if split != "train" else set()
    )
    assert all(max(seen.values()) == 1 for seen in found.values())
    for w, (combinations, examples) in LIMITS[split].items():
        of_w = {labels: seen for labels, seen in found.items() if len(labels) == w}
        assert len(of_w) == min(math.comb(18, w), combinations)
        for labels, seen in of_w.items():
            assert len(set(labels)) == w
            assert len(seen) == min(round(examples / len(of_w)), sizes[list(labels)].prod())
    if split != "train":
        assert [len(found[label,]) for label in range(18)] == sizes.tolist()
    assert len(set(loads_of(dataset[split])[:100])) >= 5


def test_omega_follows_the_label_weights():
    weights = {"a": 1, "b": 2, "c": 3, "d": 4}
    config = {"mix": {"loads": [3], "label_weights": weights}}
    sources = recordings(dict.fromkeys(weights, 1), takes=50)
    found = representations(sns_fast.plan(sources, preset="paper", config=config), "train")
    products = {(0, 1, 2): 6, (0, 1, 3): 8, (0, 2, 3): 12, (1, 2, 3): 24}
    assert {labels: len(seen) for labels, seen in found.items()} == {
        labels: 24_000 * product // 50 for labels, product in products.items()
    }


def test_very_uneven_weights_and_huge_spaces_still_give_distinct_examples():
    sources = recordings({f"l{n}": 1 for n in range(20)}, takes=12)
    mix = {"loads": [15], "label_weights": {f"l{n}": 1e6 for n in range(15)}}
    config = {"mix": mix, "split": {"fractions": [1, 0, 0]}}
    signature = sns_fast.plan(sources, preset="paper", config=config)["train"].recipes().signature
    assert len(np.unique(signature, axis=0)) == len(signature) > 23_000
    assert len(np.unique(signature[:, -1])) >= 12


def test_the_paper_preset_keeps_the_first_five_seconds(library):
    cut = sns_fast.plan(library, preset="paper", examples=10).library
    assert library.length.max() > 20_000
    whole = [signature.uncorrected for _, signature in library.results()]
    assert all(np.array_equal(cut[n], whole[n].ravel()[:20_000]) for n in range(len(library)))


def test_examples_are_independent_and_in_the_presets_proportions(many):
    small, large = (sns_fast.plan(many, preset="paper", examples=n) for n in (1000, 200_000))
    assert np.array_equal(small["train"][:].current, large["train"][:1000].current)
    for split, limits in LIMITS.items():
        weights = np.zeros(11)
        weights[list(limits)] = [examples for _, examples in limits.values()]
        weights[1] = (split != "train") * np.sum(large.signature_split == list(LIMITS).index(split))
        shares = np.bincount(loads_of(large[split])) / len(large[split])
        assert shares == pytest.approx(weights / weights.sum(), abs=0.008)


def test_a_billion_examples_need_no_memory(library):
    train = sns_fast.plan(library, examples=10**10)["train"]
    assert not np.array_equal(train[2**32 + 5].start, train[5].start)


def test_the_seed_changes_the_plan(library):
    first, same, other = (
        sns_fast.plan(library, seed=seed)["train"][:20].current for seed in (1, 1, 2)
    )
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("seconds", "window", "least"), [(3, 5, 50), (8, 5, 50), (0.6, 5, 29), (3, 0.5, 25)]
)
def test_every_start_that_leaves_a_load_on_long_enough_occurs(seconds, window, least):
    source = sns_fast.Recording(*load(seconds=seconds), 10_000, "fan", "fan")
    config = {
        "normalize": {"min_duration": 0.1},
        "split": {"fractions": [1, 0, 0]},
        "mix": PLAIN | {"window": window},
    }
    dataset = sns_fast.plan(source, config=config, examples=20_000)
    cycles = dataset.library.length[0] // 80
    starts = np.unique(dataset["train"].recipes().start)
    assert starts.tolist() == list(
        range(80 * (least - cycles), 80 * (int(50 * window) - least) + 1, 80)
    )


def test_a_load_that_pauses_is_never_labelled_for_its_pause():
    voltage, current = load(seconds=10)
    current[5000:85_000] = np.random.default_rng(0).normal(0, 0.07, 80_000)
    source = sns_fast.Recording(voltage, current, 10_000, "microwave", "one")
    config = {"split": {"fractions": [1, 0, 0]}, "mix": {"empty": 0}}
    train = sns_fast.plan(source, config=config, examples=500)["train"]
    running = train[:].current.reshape(500, -1, 80).std(axis=2) > 0.15
    assert running.sum(axis=1).min() >= 50


def test_a_config_sets_w_label_probabilities_labels_and_window(library):
    mix = PLAIN | {
        "loads": {"1": 3, "2": 1},
        "labels": ["Kettle", "fan", "CFL"],
        "label_weights": {"Water kettle": 8},
        "window": 1.0,
    }
    dataset = sns_fast.plan(library, config={"mix": mix})
    examples = dataset["train"][:]
    assert dataset.labels == ["compact_fluorescent_lamp", "fan", "kettle"]
    assert examples.current.shape == (10_000, 4000)
    alone = examples.labels[examples.labels.sum(axis=1) == 1]
    assert len(alone) == pytest.approx(7500, abs=150)
    assert alone.mean(axis=0) == pytest.approx([0.1, 0.1, 0.8], abs=0.02)


def test_the_papers_small_experiment_trains_on_every_w_asked_for(many):
    mix = {"labels": many.labels[:5], "loads": [1, 2, 3, 4]}
    for split in sns_fast.plan(many, preset="paper", config={"mix": mix}).values():
        assert set(loads_of(split)) == {1, 2, 3, 4}


@pytest.mark.parametrize(("preset", "loads"), [("default", {1, 2, 3, 4}), ("paper", {3, 4})])
def test_a_w_above_the_labels_is_left_out_of_a_preset(preset, loads):
    dataset = sns_fast.plan(recordings(dict.fromkeys("abcd", 3)), preset=preset)
    assert set(dataset["train"][:].labels.sum(axis=1)) - {0} == loads


@pytest.mark.parametrize(
    ("mix", "cause"),
    [
        ({"loads": [17]}, "17 loads at once, but the train split has only 16"),
        ({"labels": ["ketle"]}, "did you mean 'kettle'"),
        ({"label_weights": {"frige": 2}}, "did you mean 'fridge'"),
    ],
)
def test_what_cannot_be_planned_is_an_error(library, mix, cause):
    with pytest.raises(sns_fast.ConfigError, match=cause):
        sns_fast.plan(library, config={"mix": mix})


def test_loads_too_large_to_add_exactly_are_refused():
    sources = [sns_fast.Recording(*load(amps=900 + n), 10_000, f"l{n}", f"d{n}") for n in range(2)]
    with pytest.raises(sns_fast.ConfigError, match="exact only to 2,048 A"):
        sns_fast.plan(sources, config={"split": {"fractions": [1, 0, 0]}})


def test_a_lone_library_is_not_copied_unless_it_is_cut_or_renamed(library):
    assert np.shares_memory(sns_fast.plan(library).library.current, library.current)
    cut = sns_fast.plan(library, config={"normalize": {"max_duration": 1.0}}).library
    assert cut.length.max() == 4000 < library.length.max()
    renamed = sns_fast.plan(library, config={"synonyms": {library.labels[0]: "zzz"}})
    assert renamed.labels == [*library.labels[1:], "zzz"]
