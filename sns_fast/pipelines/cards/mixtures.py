"""The data card of a data set of mixtures, or of a library."""

from collections import defaultdict

from sns_fast.pipelines.cards.parts import (
    LABELS_NOTE,
    PURE_SINE,
    bullets,
    heading,
    nature_of,
    paragraph,
)
from sns_fast.pipelines.cards.remaking import how_to_remake
from sns_fast.pipelines.cards.sources import sources_and_citations
from sns_fast.pipelines.summary import Summary
from sns_fast.reports.markup import to_markdown
from sns_fast.reports.tables import Column, Table
from sns_fast.settings.config import SPLITS
from sns_fast.signatures.library import Outcome
from sns_fast.store.reader import StoreReader


def card_of(reader: StoreReader, summary: Summary, name: str) -> list[str]:
    """Write the parts of the card below its title, in Markdown. `name` is the store's."""
    kept = reader.outcomes[: summary.kept]
    sections = [
        paragraph(_what_it_is(reader, summary)),
        *sources_and_citations(reader),
        *_labels(summary),
    ]
    if summary.splits:
        sections += _splits(reader, summary, kept)
    sections += [heading("Limits"), bullets([*_limits(reader, summary), *summary.notes])]
    return [*sections, heading("Making it again"), *how_to_remake(reader, name)]


def _what_it_is(reader: StoreReader, summary: Summary) -> str:
    settings = reader.config.normalize
    recordings = f"{summary.kept:,} {nature_of(summary.sources)} recordings of single appliances"
    alignment = (
        f"Currents are in amperes at {settings.rate:,g} Hz, aligned to a {settings.frequency:g} Hz "
        f"voltage of {settings.voltage:g} V peak."
    )
    if not summary.splits:
        return (
            f"A library of the signatures of {recordings}, with {len(summary.labels):,} labels. "
            f"{alignment} It is a Zarr v3 store, and a source for sns-fast generate."
        )
    storage = "It is a Zarr v3 store, which zarr and xarray open."
    if reader.config.store.recipes_only:
        storage = "It is a Zarr v3 store of recipes, from which sns-fast renders the currents."
    return (
        f"{summary.examples:,} synthetic mixtures of {reader.config.mix.window:g} s, summed from "
        f"{recordings}. Each says which of {len(summary.labels):,} labels are on, and their mean "
        f"power in watts. {alignment} {storage}"
    )


def _labels(summary: Summary) -> list[str]:
    columns = [Column(name) for name in ("Label", "Devices", "Signatures")]
    columns += [Column(f"In {split}") for split in summary.splits]
    rows = []
    for name in (*summary.labels, *summary.background):
        label = summary.by_label[name]
        shown = f"{name} (background)" if name in summary.background else name
        rows.append([shown, label.devices or None, label.kept, *label.signatures.values()])
    return [to_markdown(Table("Labels", columns, rows, [LABELS_NOTE]), 2)]


def _splits(reader: StoreReader, summary: Summary, kept: list[Outcome]) -> list[str]:
    devices = defaultdict(set)
    for outcome, number in zip(kept, reader.array("signatures/split").read(), strict=True):
        if outcome.device is not None:
            devices[SPLITS[number]].add(outcome.device)
    names = ("Split", "Examples", "Labels on at once", "Labels", "Signatures", "Devices")
    rows = [
        [
            name,
            split.examples,
            ", ".join(map(str, split.loads)),
            split.labels,
            split.signatures,
            len(devices[name]) or None,
        ]
        for name, split in summary.splits.items()
    ]
    unit = reader.config.split.by
    notes = [f"Each {unit} is in one split only, and so are any that share a recording's samples."]
    if unit == "device":
        notes += [
            f"The {name} devices: {', '.join(sorted(devices[name]))}."
            for name in summary.splits
            if name != "train"
        ]
    return [to_markdown(Table("Splits", list(map(Column, names)), rows, notes), 2)]


def _limits(reader: StoreReader, summary: Summary) -> list[str]:
    limits = [
        f"Nothing above {reader.config.normalize.rate / 2:,g} Hz is kept, nor any recording's own "
        "voltage, level or frequency."
    ]
    if not summary.splits:
        return limits
    mix = reader.config.mix
    limits += [
        "The mixtures are sums of single recordings, and were not measured. A score on them says "
        "little about real mixtures.",
        "Loads are drawn at random, so which are on together says nothing about how people live.",
        PURE_SINE,
    ]
    if mix.sustain:
        limits.append("A load may run for longer than its recording, by repeating its steady part.")
    if mix.grids:
        limits.append("Each example is changed by a simulated grid and sensor.")
    if reader.config.variety:
        limits.append("In training, each load is changed into a simulated device of its kind.")
    return limits
