"""The signatures that one split may draw on, and the random draws among them."""

import numpy as np

from sns_fast.config import SPLITS, Config, Mixing
from sns_fast.digests import key_of
from sns_fast.kernels import draw, timing
from sns_fast.mixtures.recipes import Recipes
from sns_fast.signatures.library import Library
from sns_fast.units import Array


class Pool:
    """One split's signatures of the target labels, grouped by label, and of the background."""

    def __init__(
        self,
        library: Library,
        sides: Array,
        split: str,
        config: Config,
        *,
        stream: str | None = None,
    ) -> None:
        self.split, self._stream = split, stream or split
        inside, target = sides == SPLITS.index(split), library.label < len(library.targets)
        self.members = np.flatnonzero(inside & target).astype(np.int32)
        self._background = np.flatnonzero(inside & ~target).astype(np.int32)
        labels, self.first, self.counts = np.unique(
            library.label[self.members], return_index=True, return_counts=True
        )
        self.weights = np.array(
            [config.mix.label_weights.get(library.labels[n], 1.0) for n in labels]
        )
        self._library, self._seed, self._mix = library, config.seed, config.mix
        self._cycle = config.normalize.cycle
        self._window = config.window // self._cycle
        self._min_on = max(config.normalize.cycles(config.mix.min_on), 1)
        self._on_before = np.append(0, np.cumsum(library.on, dtype=np.int64))
        # For each signature, where the members with its label lie.
        self._peers = np.column_stack(
            [library.label[self.members].searchsorted(library.label, s) for s in ("left", "right")]
        )
        self._device = np.where(library.device < 0, -1 - np.arange(len(library)), library.device)

    def key(self, purpose: str) -> np.uint64:
        """The key of one stream of draws."""
        return key_of(self._seed, self._stream, purpose)

    def uniform(self, purpose: str, rows: Array, draws: int = 1) -> Array:
        """Numbers in [0, 1) of shape (rows, draws)."""
        out = np.empty((len(rows), draws))
        draw.fill_uniform(self.key(purpose), rows, out)
        return out

    def choose_labels(
        self, purpose: str, rows: Array, loads: Array, slots: int, *, power: float = 1
    ) -> Array:
        """`loads` distinct labels for each row, as indexes into `counts`, padded with -1."""
        out = np.empty((len(rows), slots), np.int32)
        draw.choose_labels(self.key(purpose), rows, loads, self.weights**power, out)
        return out

    def choose_members(self, purpose: str, rows: Array, labels: Array) -> Array:
        """For each label, a place among its signatures."""
        return (self.uniform(purpose, rows, labels.shape[1]) * self.counts[labels]).astype(np.int64)

    def signatures(self, labels: Array, places: Array) -> Array:
        """The library's index of each label's signature at `places`; -1 stays -1."""
        return np.where(labels < 0, np.int32(-1), self.members[self.first[labels] + places])

    def place(self, rows: Array, signature: Array) -> Recipes:
        """From one signature for each label to whole recipes."""
        signature = self._with_company(rows, signature)
        mix, (low, high) = self._mix, self._mix.gain
        calm = self.uniform("steady", rows)[:, 0] < mix.steady
        start, stop, walk = np.empty((3, *signature.shape), np.int32)
        timing.choose_times(
            self.key("times"),
            rows,
            signature,
            self._library.spans,
            self._on_before,
            self._window,
            self._min_on,
            self._cycle,
            mix.sustain,
            np.where(calm, 0.0, mix.switching),
            start,
            stop,
            walk,
        )
        gain = np.ones(signature.shape, np.float32)
        if (low, high) != (1, 1):
            drawn = low + (high - low) * self.uniform("gain", rows, signature.shape[1])
            np.copyto(gain, drawn, where=signature >= 0)
        return Recipes(signature, start, stop, gain, walk)

    def _with_company(self, rows: Array, signature: Array) -> Array:
        """Empty some rows, and add the slots of further devices and of background loads."""
        mix, targets = self._mix, signature.shape[1]
        out = np.full((len(rows), targets + spare_slots(self._library, mix)), -1, np.int32)
        out[:, :targets] = np.where(self.uniform("empty", rows) < mix.empty, -1, signature)
        further = out[:, : targets + mix.further_devices].copy()
        draw.add_devices(
            self.key("further"), rows, self.members, self._peers, self._device, targets, further
        )
        out[:, : further.shape[1]] = further
        if len(self._background):
            draws = self.uniform("background", rows, 1 + mix.background)
            chosen = self._background[(draws[:, 1:] * len(self._background)).astype(np.int64)]
            wanted = np.arange(1, 1 + mix.background) <= draws[:, :1] * (1 + mix.background)
            for slot, (signatures, taken) in enumerate(zip(chosen.T, wanted.T, strict=True)):
                on = (out >= 0) & (self._device[out] == self._device[signatures, None])
                out[:, further.shape[1] + slot] = np.where(taken & ~on.any(axis=1), signatures, -1)
        return out


def spare_slots(library: Library, mix: Mixing) -> int:
    """The slots of a recipe beyond one for each label that is on."""
    return mix.further_devices + mix.background * bool(library.background)
