"""Decide the recipes of each split."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from sns_fast.base.errors import ConfigError, suggest
from sns_fast.base.labels import LabelNames
from sns_fast.base.units import EXACT_LIMIT, Int64Array, IntArray
from sns_fast.kernels import choose
from sns_fast.mixtures.banks import bank_of
from sns_fast.mixtures.paper import PaperPlan, limit, paper_loads
from sns_fast.mixtures.pool import Pool, spare_slots
from sns_fast.mixtures.recipes import Recipes
from sns_fast.recordings.source import Reason
from sns_fast.settings.config import Config, Mixing
from sns_fast.signatures.assembly import assemble
from sns_fast.signatures.library import Library, Result

_DEFAULT_LOADS = range(1, 11)


class Plan(Protocol):
    """The recipes of one split."""

    def __len__(self) -> int: ...

    def recipes(self, rows: Int64Array) -> Recipes:
        """The recipes of the examples with the indexes `rows`, of shape (examples,)."""


class IndependentPlan:
    """Examples that depend on nothing but the seed, the split and their own index."""

    def __init__(self, pool: Pool, loads: dict[int, float], slots: int, examples: int) -> None:
        self._pool, self._slots, self._examples = pool, slots, examples
        self._loads = np.array(list(loads))
        weights = np.array(list(loads.values())) / max(loads.values())
        self._bounds = np.cumsum(weights)[:-1] / weights.sum()
        self._keys = tuple(pool.keys("loads", "labels", "signatures"))

    def __len__(self) -> int:
        return self._examples

    def recipes(self, rows: Int64Array) -> Recipes:
        pool, (loads_key, labels_key, signatures_key) = self._pool, self._keys
        loads, chosen = np.empty(rows.size, np.int64), np.empty((rows.size, self._slots), np.int32)
        choose.choose_counts(loads_key, rows, self._loads, self._bounds, loads)
        choose.choose_labels(labels_key, rows, loads, pool.weights, chosen)
        choose.choose_members(signatures_key, rows, pool.members, pool.first, pool.counts, chosen)
        return pool.place(rows, chosen)


def plan_splits(
    library: Library, signature_split: IntArray, config: Config
) -> dict[str, tuple[Plan, list[int]]]:
    """Plan each split. Returns, by the split's name, its plan and its values of w.

    `signature_split` is each signature's index into `SPLITS`.
    """
    pools = [Pool(library, signature_split, split, config) for split in config.split.names]
    try:
        weights = [_load_weights(pool, config) for pool in pools]
    except ConfigError as error:
        if not library.losses:
            raise
        raise ConfigError(f"{library.losses}. So {error}") from None
    slots = max(map(max, weights))
    _check_exactness(library, slots, config.mix)
    plans: dict[str, tuple[Plan, list[int]]] = {}
    for pool, loads in zip(pools, weights, strict=True):
        if (examples := config.mix.examples) is None:
            plan: Plan = PaperPlan(pool, list(loads), slots)
        else:
            count = examples if pool.split == "train" else max(examples // 10, 1)
            plan = IndependentPlan(pool, loads, slots, count)
        plans[pool.split] = plan, list(loads)
    return plans


def plan_fresh(
    library: Library,
    signature_split: IntArray,
    config: Config,
    loads: set[int],
    examples: int,
    seed: int,
) -> tuple[Plan, list[int]]:
    """Plan new mixtures of the training signatures. Returns the plan and its values of w.

    The values of w have the weights that `config` gives. If it gives none, each of `loads` is
    equally likely.
    """
    pool = Pool(library, signature_split, "train", config, stream=f"fresh/{seed}")
    if config.mix.loads is None:
        weights = {w: 1.0 for w in sorted(loads) if w <= len(pool.counts)}
    else:
        weights = _load_weights(pool, config)
    return IndependentPlan(pool, weights, max(loads), examples), list(weights)


def settle_labels(config: Config, known: set[str]) -> Config:
    """Spell the labels in `config` in the usual way, and refuse any that is not `known`."""
    name = LabelNames(config.synonyms)
    labels = None if config.mix.labels is None else sorted(set(map(name, config.mix.labels)))
    weights = {name(label): weight for label, weight in config.mix.label_weights.items()}
    for key, labels_given in (("labels", labels or ()), ("label_weights", weights)):
        if unknown := [label for label in labels_given if label not in known]:
            raise ConfigError(
                f"mix.{key}: no recording is labelled {unknown[0]!r}: "
                + suggest(unknown[0], sorted(known))
            )
    mix = config.mix.model_copy(update={"labels": labels, "label_weights": weights})
    return config.model_copy(update={"mix": mix})


def select_labels(library: Library, mix: Mixing) -> Library:
    """The library with `mix.labels` as its targets, and the rest as its background or dropped."""
    labels = mix.labels
    if labels is None:
        return library
    missing = set(labels) - set(library.labels)
    lost = [outcome for outcome in library.recordings if outcome.label in missing]
    if lost:
        raise ConfigError(
            f"mix.labels: every recording of {lost[0].label} was dropped; for example "
            f"{lost[0].full_name}, as {lost[0].reason}: {lost[0].detail}"
        )
    if mix.background:
        others = tuple(sorted(set(library.labels) - set(labels)))
        return assemble([*library.results()], library.settings, library.sources, others)
    results: list[Result] = []
    for outcome, signature in library.results():
        if outcome.label in labels or signature is None:
            results.append((outcome, signature))
        else:
            dropped = replace(outcome, reason=Reason.NOT_CHOSEN, detail="not in mix.labels")
            results.append((dropped, None))
    return assemble(results, library.settings, library.sources)


def _load_weights(pool: Pool, config: Config) -> dict[int, float]:
    """The weight of each w in a split."""
    labels = len(pool.counts)
    if not labels:
        raise ConfigError(
            f"the {pool.split} split has none of mix.labels: add devices, or split by recording"
        )
    if config.mix.loads is not None:
        asked = {w: weight for w, weight in sorted(config.mix.loads.items()) if weight}
        if max(asked) > labels:
            raise ConfigError(
                f"mix.loads asks for {max(asked)} loads at once, but the {pool.split} split has "
                f"only {labels} label(s)"
            )
        return asked
    if config.preset == "default":
        return {w: 1.0 for w in _DEFAULT_LOADS if w <= labels}
    loads = [w for w in paper_loads(pool.split) if w <= labels]
    if not loads:
        raise ConfigError(
            f"the paper's {pool.split} split starts at 3 loads, but there are only {labels} "
            "label(s): set mix.loads, or use the default preset"
        )
    return {w: float(limit(pool, w).examples) for w in loads}


def _check_exactness(library: Library, slots: int, mix: Mixing) -> None:
    """Refuse a library whose largest loads could together pass the range of exact sums."""
    peaks = bank_of(library).peak
    by_label = np.maximum.reduceat(peaks, np.unique(library.label, return_index=True)[1])
    spare = spare_slots(library, mix)
    most = np.sort(by_label)[-slots:].sum(dtype=np.float64) + spare * peaks.max()
    total = most * mix.gain[1]
    if total > EXACT_LIMIT:
        largest = library.kept[peaks.argmax()]
        raise ConfigError(
            f"{slots + spare} loads could reach {total:,.0f} A, and sums are exact only to "
            f"{EXACT_LIMIT:,.0f} A: check the scale of {largest.full_name} "
            f"({peaks.max():,.0f} A), or lower mix.loads or mix.gain"
        )
