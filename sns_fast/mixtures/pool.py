"""The signatures that one split may draw on, and the random draws among them."""

import numpy as np

from sns_fast.base.digests import key_of
from sns_fast.base.units import Float64Array, Int32Array, Int64Array, IntArray, UInt64Array
from sns_fast.kernels import choose, draw, timing, vary
from sns_fast.mixtures.banks import bank_of
from sns_fast.mixtures.recipes import LOAD, Recipes
from sns_fast.settings.config import SPLITS, Config, Mixing
from sns_fast.signatures.library import Library


class Pool:
    """One split's signatures, from which its recipes are drawn.

    Throughout, `rows` are the indexes of some examples in their split, of shape (examples,). A
    `purpose` names a stream of random draws, so that no two decisions share their numbers.

    Args:
        library: All signatures.
        signature_split: Each signature's index into `SPLITS`, of shape (signatures,).
        split: The name of this split.
        config: The settings of the data set.
        stream: A name that keys all draws. By default it is the split's name.

    Attributes:
        members: The split's signatures of the target labels, grouped by label.
        first: Where each label that the split has begins in `members`, of shape (labels,).
        counts: How many members each of those labels has.
        weights: The weight of each of those labels.
    """

    def __init__(
        self,
        library: Library,
        signature_split: IntArray,
        split: str,
        config: Config,
        *,
        stream: str | None = None,
    ) -> None:
        self.split, self._stream = split, stream or split
        inside = signature_split == SPLITS.index(split)
        target = library.label < len(library.targets)
        self.members = np.flatnonzero(inside & target).astype(np.int32)
        self._background = np.flatnonzero(inside & ~target).astype(np.int32)
        labels, self.first, self.counts = np.unique(
            library.label[self.members], return_index=True, return_counts=True
        )
        self.weights = np.array(
            [config.mix.label_weights.get(library.labels[n], 1.0) for n in labels]
        )
        self._seed, self._mix = config.seed, config.mix
        self._bank, self._spare_slots = bank_of(library), spare_slots(library, config.mix)
        # Only training gets varied devices, so that scores are of the devices as recorded.
        self._variety = config.variety if split == "train" else 0.0
        self._cycle = config.normalize.cycle
        self._window = config.window // self._cycle
        self._min_on = max(config.normalize.cycles(config.mix.min_on), 1)
        self._on_before = np.append(0, np.cumsum(library.on, dtype=np.int64))
        self._lead_ins = np.empty(len(library), np.int64)
        timing.count_lead_ins(library.spans, self._on_before, self._min_on, self._lead_ins)
        # For each signature, this is where the members with its label begin and end.
        self._peers = np.column_stack(
            [
                library.label[self.members].searchsorted(library.label, "left"),
                library.label[self.members].searchsorted(library.label, "right"),
            ]
        )
        # A signature with no named device counts as a device of its own.
        self._device = np.where(library.device < 0, -1 - np.arange(len(library)), library.device)
        self._slot_keys = self.keys("empty", "further", "background")
        self._time_keys, self._change_keys = self.keys("steady", "times"), self.keys("gain", "vary")

    def key(self, purpose: str) -> np.uint64:
        """The key of one stream of draws."""
        return key_of(self._seed, self._stream, purpose)

    def keys(self, *purposes: str) -> UInt64Array:
        """The keys of several streams of draws."""
        return np.array([self.key(purpose) for purpose in purposes])

    def uniform(self, purpose: str, rows: Int64Array, draws: int = 1) -> Float64Array:
        """Numbers in [0, 1) of shape (rows, draws)."""
        out = np.empty((len(rows), draws))
        draw.fill_uniform(self.key(purpose), rows, out)
        return out

    def choose_labels(
        self, purpose: str, rows: Int64Array, loads: Int64Array, slots: int, *, power: float = 1
    ) -> Int32Array:
        """Draw `loads[n]` distinct labels for each example, by their weights to a `power`.

        Returns indexes into `counts`, padded with -1, of shape (examples, slots).
        """
        out = np.empty((len(rows), slots), np.int32)
        choose.choose_labels(self.key(purpose), rows, loads, self.weights**power, out)
        return out

    def choose_places(self, purpose: str, rows: Int64Array, labels: IntArray) -> Int64Array:
        """For each of `labels`, of shape (examples, slots), draw a place among its signatures."""
        return (self.uniform(purpose, rows, labels.shape[1]) * self.counts[labels]).astype(np.int64)

    def signatures(self, labels: IntArray, places: IntArray) -> Int32Array:
        """The library's index of each label's signature at `places`. A label of -1 gives -1."""
        return np.where(labels < 0, np.int32(-1), self.members[self.first[labels] + places])

    def place(self, rows: Int64Array, signature: Int32Array) -> Recipes:
        """Draw whole recipes, given one signature for each label that is on.

        `signature` has the shape (examples, slots), and is padded with -1. The recipes also get
        further devices and background, and the times, gains and changes of all their loads.
        """
        mix = self._mix
        loads = np.empty((len(rows), signature.shape[1] + self._spare_slots), LOAD)
        choose.fill_slots(
            self._slot_keys,
            rows,
            signature,
            mix.empty,
            mix.further_devices,
            self.members,
            self._peers,
            self._background,
            self._device,
            loads,
        )
        timing.choose_times(
            self._time_keys,
            rows,
            self._bank.spans,
            self._on_before,
            self._lead_ins,
            self._window,
            self._min_on,
            self._cycle,
            mix.sustain,
            mix.steady,
            mix.switching,
            loads,
        )
        shapes = self._bank.harmonics, self._bank.peak
        vary.draw_changes(
            self._change_keys, rows, mix.gain, self._variety, mix.grids, *shapes, loads
        )
        return Recipes.of_loads(loads)


def spare_slots(library: Library, mix: Mixing) -> int:
    """The slots of a recipe beyond one for each label that is on."""
    background_slots = mix.background if library.background else 0
    return mix.further_devices + background_slots
