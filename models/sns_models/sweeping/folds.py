"""Divide the devices or the houses of a store into folds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import sns_fast
from sns_fast import ConfigError, Dataset, Households
from sns_fast.toolkit import SPLITS, PathName, Progress, counter, deal_folds
from sns_models.power.config import PowerConfig
from sns_models.power.marks import Marks, compare, marks_of
from sns_models.power.recognition import same_origin


@dataclass(frozen=True)
class Fold:
    """What the runs of one fold train on and are tested on."""

    number: int | None
    """The fold's number from 0, or None for the store's own split."""
    store: PathName
    tested: list[str] = field(default_factory=list)
    """The houses that it holds out."""
    untrained: list[str] = field(default_factory=list)
    """The appliances that only those houses meter, so that no model of this fold learns them."""


def device_folds(
    dataset: Dataset, folds: int, folder: Path, overwrite: bool, progress: Progress
) -> tuple[list[Fold], list[str]]:
    """Plan each fold from the data set's own signatures and config, as a store of recipes alone.

    Returns the folds, and what a reader of their scores should know.
    """
    config = dataset.config.model_dump()
    where = dataset.library.origin
    if not dataset.config.split.fractions[1] and not dataset.config.split.pins.validation:
        raise ConfigError(f"{where}: split.fractions has no share for validation, which runs need")
    advance = counter(progress, "planning folds", folds)
    planned = []
    tested = Counter[str]()
    undrawn = 0
    for number in range(folds):
        config["split"] |= {"folds": folds, "fold": number}
        store = folder / f"fold-{number}-of-{folds}.zarr"
        try:
            summary = sns_fast.generate(
                store, dataset.library, config=config, recipes_only=True, overwrite=overwrite
            )
        except ConfigError as error:
            raise ConfigError(
                f"{where}: fold {number} of {folds} cannot be made: {error}"
            ) from None
        tested.update({name: label.signatures["test"] for name, label in summary.by_label.items()})
        undrawn += _count_undrawn(sns_fast.open_dataset(store))
        planned.append(Fold(number, store))
        advance(1)

    partly_untested = [
        name for name in dataset.labels if tested[name] < summary.by_label[name].kept
    ]
    return planned, _notes_on_devices(dataset.config.split.by, partly_untested, undrawn)


def _notes_on_devices(unit: str, partly_untested: list[str], undrawn: int) -> list[str]:
    """Say which devices the folds never test. `unit` is "device" or "recording"."""
    if partly_untested or undrawn:
        notes = [f"The folds are over {unit}s, and no {unit} is tested twice."]
    else:
        notes = [f"The folds are over {unit}s, and each is tested exactly once."]
    if unit == "recording":
        notes.append("The store is split by recording, so tested devices are in training too.")
    if partly_untested:
        notes.append(
            f"A {unit} that is pinned, or that training cannot do without, is never tested. These "
            f"labels have one: {', '.join(partly_untested)}."
        )
    if undrawn:
        notes.append(
            f"The test mixtures are so few that {undrawn:,} {unit}(s) are in none of them. To test "
            "all, generate the store with more examples."
        )
    return notes


def _count_undrawn(fold: Dataset) -> int:
    """Count the labelled devices, or recordings, of the test split that no test mixture holds."""
    library, drawn = fold.library, fold["test"].recipes().signature
    by_device = fold.config.split.by == "device"
    owner = library.device if by_device else np.arange(len(library.label))
    is_for_test = fold.signature_split == SPLITS.index("test")
    is_labelled = library.label < len(fold.labels)
    return len(np.setdiff1d(owner[is_for_test & is_labelled], owner[drawn[drawn >= 0]]))


def house_folds(
    store: PathName, data: Households, configs: Sequence[PowerConfig], folds: int
) -> tuple[list[Fold], list[str]]:
    """Deal the houses into folds, with each appliance spread evenly and copies kept together.

    Returns the folds, and what a reader of their scores should know.
    """
    settings = configs[0].data
    if any(config.data.held_out or config.data.scored for config in configs):
        raise ConfigError(
            "the folds choose the houses to hold out and to score, so use a config and a preset "
            "that set neither data.held_out nor data.scored"
        )
    names = data.choose_houses(settings.houses)
    appliances = data.choose_appliances(settings.appliances, names)
    metered, homes = _group_houses(data, names, appliances)
    labels = {home[0]: {label for name in home for label in metered[name]} for home in homes}
    if len(homes) < folds:
        raise ConfigError(
            f"{store}: {folds} folds need as many different houses that have an aggregate and "
            f"meter an appliance, and it has {len(homes)}"
        )
    # Most houses meter something that no other house does, and they must still be tested.
    fold_of = deal_folds(labels, folds, trained=appliances)

    planned = []
    notes = ["The folds are over houses, and each is tested exactly once."]
    for number in range(folds):
        tested = [name for home in homes if fold_of[home[0]] == number for name in home]
        trained = {label for name, own in metered.items() if name not in tested for label in own}
        untrained = [label for label in appliances if label not in trained]
        planned.append(Fold(number, store, tested, untrained))
        notes.append(f"Fold {number} tests {', '.join(tested)}.")
        if lost := sorted({label for name in tested for label in metered[name]} - trained):
            notes[-1] += f" No other house has these, so it cannot score them: {', '.join(lost)}."
    notes += [f"One home, so in one fold: {', '.join(home)}." for home in homes if len(home) > 1]
    if left := [name for name in names if name not in metered]:
        notes.append(f"In no fold, for lack of an aggregate or an appliance: {', '.join(left)}.")
    return planned, notes


def holding_out(config: Mapping[str, Any], fold: Fold, data: Households) -> dict[str, Any]:
    """Change a config to hold out the houses of `fold`, and drop appliances that only they have."""

    def is_trained(spelling: str) -> bool:
        return data.choose_appliances([spelling], data)[0] not in fold.untrained

    settings = config["data"] | {"held_out": fold.tested}
    if settings["appliances"] is not None:
        settings["appliances"] = list(filter(is_trained, settings["appliances"]))
    rules = {label: rule for label, rule in config["targets"]["at"].items() if is_trained(label)}
    return {**config, "data": settings, "targets": config["targets"] | {"at": rules}}


def _group_houses(
    data: Households, names: list[str], appliances: list[str]
) -> tuple[dict[str, list[str]], list[list[str]]]:
    """The appliances of each house that can be scored, and those houses grouped into homes.

    Houses are one home if one repeats another's readings, or if they are one published house.
    """
    metered: dict[str, list[str]] = {}
    marks: dict[str, list[Marks]] = {}
    homes: list[list[str]] = []
    for name in names:
        house = data[name]
        own = [label for label in appliances if np.isfinite(house.observed(label)).any()]
        if not own or not np.isfinite(house.aggregate).any():
            continue
        same = {other for other, found in compare(house, marks).items() if found.lags}
        origin = data.origin_of(name)
        same.update(other for other in marks if same_origin(origin, data.origin_of(other)))
        # This house joins all the homes that it resembles into one.
        joined = [other for home in homes if same.intersection(home) for other in home]
        homes = [home for home in homes if not same.intersection(home)]
        homes.append([*joined, name])
        metered[name] = own
        marks[name] = marks_of(house)
    return metered, homes
