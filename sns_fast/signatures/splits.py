"""Share each label's signatures among train, validation and test."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from sns_fast.base.digests import key_of
from sns_fast.base.errors import ConfigError, suggest
from sns_fast.base.folds import deal_folds
from sns_fast.base.units import IntArray
from sns_fast.settings.config import SPLITS, Splitting
from sns_fast.signatures.library import Library, Outcome, losses

_TRAIN, _VALIDATION, _TEST = range(3)
_FILLING_ORDER = (_TRAIN, _TEST, _VALIDATION)
_WAY_OUT = "use --split-by recording, which lets one device appear in several splits"


class _Groups:
    """The kept recordings, in groups that must each stay in one split.

    A group is a device or, in a split by recording, the recordings that share samples.
    `of_signature` holds the name of each signature's group.
    """

    def __init__(self, recordings: list[Outcome], settings: Splitting) -> None:
        kept = [outcome for outcome in recordings if outcome.reason is None]
        self._settings = settings
        if settings.by == "device":
            _require_devices(kept)
            group_of = _join_devices(recordings)
            self.of_signature = [group_of(outcome.device or "") for outcome in kept]
            # A device whose recordings were all dropped as copies lives on under another name.
            owned = [
                (outcome.device, group_of(outcome.device))
                for outcome in recordings
                if outcome.device is not None
            ]
        else:
            # Recordings that share samples go where the first of them does.
            first: dict[str, str] = {}
            self.of_signature = [
                first.setdefault(_samples_key(outcome), f"{outcome.digest}/{outcome.label}")
                for outcome in kept
            ]
            owned = [
                (outcome.device, first.get(_samples_key(outcome), ""))
                for outcome in recordings
                if outcome.device is not None
            ]
        self.sizes: dict[str, Counter[str]] = defaultdict(Counter)
        """For each label, the signatures in each group."""
        for outcome, group in zip(kept, self.of_signature, strict=True):
            self.sizes[outcome.label][group] += 1
        self._of_device: dict[str, set[str]] = defaultdict(set)
        present = set(self.of_signature)
        for device, group in owned:
            if group in present:
                self._of_device[device.casefold()].add(group)

    def pinned(self) -> dict[str, int]:
        """The split of each group that `split.pins` places."""
        split_of: dict[str, int] = {}
        pinned_by: dict[str, str] = {}
        for device, split in self._settings.pins.split_of_device().items():
            for group in self._of_device.get(device.casefold(), ()):
                other = pinned_by.setdefault(group, device)
                if split_of.setdefault(group, split) != split:
                    raise ConfigError(
                        f"split.pins: {other!r} is pinned to {SPLITS[split_of[group]]} and "
                        f"{device!r} to {SPLITS[split]}, but they share a recording, and so stay "
                        "together"
                    )
        return split_of

    def lost_pins(self) -> list[str]:
        """The pinned devices of which no recording was kept."""
        pins = self._settings.pins.split_of_device()
        return [device for device in pins if device.casefold() not in self._of_device]

    def folds(self, seed: int, background: Collection[str]) -> dict[str, int]:
        """The fold that tests each group. A group that no fold tests is left out."""
        pinned = self.pinned()
        labels: dict[str, list[str]] = defaultdict(list)
        trained = set()
        for label, groups in self.sizes.items():
            for group in groups:
                if group not in pinned:
                    labels[group].append(label)
                elif pinned[group] == _TRAIN:
                    trained.add(label)
        folds = self._settings.folds or 1
        return deal_folds(labels, folds, seed, trained=trained, background=background)


def _samples_key(outcome: Outcome) -> str:
    """A key that is equal for recordings that share samples."""
    return outcome.signature_digest or outcome.digest


def assign_splits(library: Library, settings: Splitting, seed: int) -> IntArray:
    """Choose each signature's index into `SPLITS`: int8, of shape (signatures,)."""
    groups = _Groups(library.recordings, settings)
    split_of, sizes = groups.pinned(), groups.sizes
    fractions, stream = settings.fractions, "split"
    if settings.folds is not None:
        fold_of = groups.folds(seed, library.background)
        _require_filled_folds(fold_of, groups, library, settings)
        split_of |= {group: _TEST for group, fold in fold_of.items() if fold == settings.fold}
        # What the fold does not test is shared between training and validation.
        sizes = {
            label: Counter(
                {group: size for group, size in own.items() if split_of.get(group) != _TEST}
            )
            for label, own in sizes.items()
        }
        fractions = (fractions[_TRAIN], fractions[_VALIDATION], 0.0)
        # Each fold has its own draws, so that the same devices do not always validate.
        stream = f"fold/{settings.fold}"

    # A device can carry several labels. The label with the least choice goes first.
    for label in sorted(sizes, key=lambda label: (len(sizes[label]), label)):
        _share(sizes[label], fractions, lambda group: key_of(seed, stream, group), split_of)
    for name in settings.names:
        if SPLITS.index(name) not in split_of.values():
            raise _empty_split(name, settings, _losses(library, groups, settings))
    return np.array([split_of[group] for group in groups.of_signature], np.int8)


def check_splittable(listed: list[Outcome], settings: Splitting, absent: int = 0) -> None:
    """Refuse, before any file is read, a split by device that is sure to fail.

    `listed` may hold recordings that a library dropped. `absent` counts the recordings that a
    source lists but lacks.
    """
    kept = [outcome for outcome in listed if outcome.reason is None]
    if settings.by != "device" or not kept:
        return
    _require_devices(kept)
    if settings.folds is None and not settings.pins.split_of_device():
        devices = {(outcome.label, str(outcome.device).casefold()) for outcome in kept}
        most = max(Counter(label for label, _ in devices).values())
        # A label fills as many splits as it has devices.
        wanted = [split for split in _FILLING_ORDER if settings.fractions[split] > 0]
        left_empty = wanted[most:]
        if left_empty:
            raise _empty_split(SPLITS[left_empty[0]], settings, losses(listed, absent))


def check_pins(listed: list[Outcome], settings: Splitting) -> None:
    """Refuse a pin that names no device of the `listed` recordings."""
    devices = [outcome.device for outcome in listed if outcome.device is not None]
    known = {device.casefold(): device for device in devices}
    for device, split in settings.pins.split_of_device().items():
        if not known:
            raise ConfigError("split.pins: the recordings name no devices, so none can be pinned")
        if device.casefold() not in known:
            raise ConfigError(
                f"split.pins.{SPLITS[split]}: no device is named {device!r}: "
                + suggest(device, sorted(known.values()))
            )


def fold_and_pin_notes(
    recordings: list[Outcome], settings: Splitting, seed: int, background: Collection[str]
) -> Iterator[str]:
    """What a user should know of the folds and the pins, if there are any."""
    if settings.folds is None and not settings.pins.split_of_device():
        return
    groups = _Groups(recordings, settings)
    if lost := groups.lost_pins():
        yield f"Pinned, but with no recording that was kept: {', '.join(lost)}."
    if settings.folds is None:
        return
    unit, fold_of, pinned = settings.by, groups.folds(seed, background), groups.pinned()
    tested = sum(fold == settings.fold for fold in fold_of.values())
    yield (
        f"This is fold {settings.fold} of the folds 0 to {settings.folds - 1}. It tests {tested:,} "
        f"of the {len(fold_of):,} {unit}s that are each tested by one fold."
    )
    if pinned:
        yield f"No fold tests the {len(pinned):,} pinned {unit}(s)."
    targets = {label: own for label, own in sorted(groups.sizes.items()) if label not in background}
    placed = fold_of.keys() | pinned.keys()
    held = [label for label, own in targets.items() if not own.keys() <= placed]
    if held:
        yield (
            f"One {unit} of each of these labels is never tested, since training would then have "
            f"none of some label: {', '.join(held)}."
        )
    few = []
    for label, own in targets.items():
        testing_folds = {fold_of[group] for group in own if group in fold_of}
        if 0 < len(testing_folds) < settings.folds:
            few.append(label)
    if few:
        yield f"Tested by only some folds, for lack of {unit}s: {', '.join(few)}."


def _share(
    sizes: Counter[str],
    fractions: tuple[float, ...],
    order: Callable[[str], np.uint64],
    split_of: dict[str, int],
) -> None:
    """Deal out one label's groups in a random `order`, each to the split that is furthest behind.

    `sizes` holds the signatures in each group. The result is added to `split_of`, and the groups
    that are already there stay where they are.
    """
    counts = {split: 0 for split in _FILLING_ORDER if fractions[split]}
    for group in sizes.keys() & split_of.keys():
        if split_of[group] in counts:
            counts[split_of[group]] += sizes[group]
    free = sorted(sizes.keys() - split_of.keys(), key=order)
    for dealt, group in enumerate(free):
        empty = [split for split, count in counts.items() if not count]
        # The last groups must go to the splits that still have none.
        if len(empty) >= len(free) - dealt:
            split = empty[0]
        else:
            split = min(counts, key=lambda s: (counts[s] + sizes[group] / 2) / fractions[s])
        split_of[group] = split
        counts[split] += sizes[group]


def _join_devices(recordings: list[Outcome]) -> Callable[[str], str]:
    """Make a function that gives the name of a device's group.

    Devices that share a recording are one device under two names. Their group has the name that
    comes first in the alphabet.
    """
    parent: dict[str, str] = {}

    def root(device: str) -> str:
        device = device.casefold()
        while device in parent:
            device = parent[device]
        return device

    owner: dict[str, str] = {}
    for outcome in recordings:
        if outcome.device is not None and outcome.signature_digest:
            other = owner.setdefault(outcome.signature_digest, outcome.device)
            first, second = sorted((root(other), root(outcome.device)))
            if first != second:
                parent[second] = first
    return root


def _require_devices(outcomes: list[Outcome]) -> None:
    if unnamed := [outcome for outcome in outcomes if outcome.device is None]:
        raise ConfigError(
            f"{unnamed[0].source} names no device for {len(unnamed)} recording(s), such as "
            f"{unnamed[0].file}, so they cannot be split by device: name the devices, or {_WAY_OUT}"
        )


def _require_filled_folds(
    fold_of: Mapping[str, int], groups: _Groups, library: Library, settings: Splitting
) -> None:
    """Refuse, whichever fold is asked for, folds of which one would test no labelled load."""
    tested = {group for label in library.targets for group in groups.sizes[label]} & fold_of.keys()
    if len({fold_of[group] for group in tested}) != settings.folds:
        message = (
            f"split.folds is {settings.folds}, but only {len(tested)} {settings.by}(s) can be "
            "tested, so a fold would be empty: add more, or use fewer folds"
        )
        cause = _losses(library, groups, settings)
        raise ConfigError(f"{cause}. So {message}" if cause else message)


def _losses(library: Library, groups: _Groups, settings: Splitting) -> str:
    """Say why there are fewer groups to share than the sources list, if there are."""
    joined = settings.by == "device" and len(set(groups.of_signature)) < len(library.devices)
    causes = []
    if library.losses:
        causes.append(library.losses)
    if joined:
        causes.append("some devices share a recording, and so are one")
    if settings.pins.split_of_device():
        causes.append("split.pins holds some devices in place")
    return ", and ".join(causes)


def _empty_split(name: str, settings: Splitting, cause: str) -> ConfigError:
    way_out = _WAY_OUT if settings.by == "device" else "set its share in split.fractions to 0"
    message = (
        f"the {name} split would be empty, since no label has enough {settings.by}s: "
        f"add more, or {way_out}"
    )
    return ConfigError(f"{cause}. So {message}" if cause else message)
