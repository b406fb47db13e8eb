"""The summary of a data set or a library: what it holds, and what became of every recording."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from sns_fast.base.units import Bytes, IntArray
from sns_fast.pipelines.store_summary import StoreSummary, common_fields, size_in_words
from sns_fast.recordings.source import Mark, Reason, SourceInfo
from sns_fast.reports.tables import Column, Table
from sns_fast.settings.config import SPLITS, Splitting
from sns_fast.signatures.library import Outcome
from sns_fast.signatures.splits import fold_and_pin_notes
from sns_fast.store.layout import Header

_MOST_LABELS_ON = 10
_MARK_NOTES = {
    Mark.REVERSED: "consumed negative power: the probe was reversed, and the sign was corrected",
    Mark.SWAPPED: "had voltage and current swapped, which was corrected",
    Mark.CLIPPED: "had the peaks of their current clipped: they were kept, and marked",
    Mark.OFFSET: "had a notable sensor offset, which was removed",
    Mark.GLITCH: "had a jump in phase: the longest clean stretch was kept",
    Mark.TRUNCATED: "ended early: what was there was kept",
    Mark.REPEATED: "held only a few steady cycles, which were repeated",
    Mark.INTERRUPTED: "had other loads switch during their run: those parts were left out",
    Mark.PARTLY_STANDBY: "also show standby or warm-up, which does not count as on",
    Mark.ONLY_STANDBY: "show only standby or warm-up, so data sets leave them out",
}


class LabelSummary(BaseModel):
    """The recordings of one label."""

    kept: int
    """The number of recordings that became signatures."""
    devices: int
    """The number of named devices among them."""
    dropped: dict[Reason, int]
    """The number of recordings that were dropped for each reason."""
    signatures: dict[str, int]
    """The number of signatures in each split."""


class SplitSummary(BaseModel):
    """The size of one split."""

    examples: int
    loads: list[int]
    """The numbers of labels that can be on in one example, apart from 0."""
    signatures: int
    labels: int
    """The number of labels that have a signature in this split."""


class Summary(StoreSummary):
    """What a data set or a library holds. `generate` and `info` return this."""

    kind: Literal["dataset", "library"]
    """What the store holds. A library has signatures and no examples."""
    lost_labels: list[str]
    """The labels of which every recording was dropped."""
    splits: dict[str, SplitSummary]
    """For each split, its numbers of `examples`, `signatures` and `labels`, and its `loads`."""
    examples: int
    """The number of examples in all splits."""
    kept: int
    """The number of recordings that became signatures."""
    dropped: dict[Reason, int]
    """The number of recordings that were dropped for each reason."""
    marks: dict[Mark, int]
    """The number of kept recordings that have each mark."""
    by_label: dict[str, LabelSummary]
    """For each label, the counts `kept`, `dropped`, `devices` and `signatures`."""

    def tables(self) -> list[Table]:
        """Give the summary as tables.

        Returns:
            A table of each label's recordings and, for a data set, a table of its splits.
        """
        names = ("label", "kept", "devices", *self.splits, "dropped")
        labels = [
            [name, label.kept, label.devices, *label.signatures.values(), _counts(label.dropped)]
            for name, label in self.by_label.items()
        ]
        tables = [Table("Recordings of each label", list(map(Column, names)), labels)]
        if self.splits:
            names = ("split", "examples", "signatures", "labels", "labels on at once")
            splits = [
                [name, split.examples, split.signatures, split.labels, _ranges(split.loads)]
                for name, split in self.splits.items()
            ]
            tables.append(Table("Splits", list(map(Column, names)), splits))
        return tables

    def summary(self) -> list[str]:
        """Give the summary in words.

        Returns:
            A line for each note, a line on the recordings, and a last line on the whole store.
        """
        total = self.kept + sum(self.dropped.values())
        names = ", ".join(source.name for source in self.sources)
        kept = f"Kept {self.kept:,} of {total:,} recordings from {names}."
        contents = f"{self.examples:,} examples" if self.splits else f"{self.kept:,} signatures"
        size = size_in_words(self.bytes)
        if self.raw_bytes > self.bytes:
            size += f" ({self.bytes / self.raw_bytes:.0%} of the uncompressed size)"
        return [*self.notes, kept, self._last_line(contents, size)]


def summarize(
    store: str,
    header: Header,
    recordings: list[Outcome],
    signature_split: IntArray | None,
    size: Bytes,
) -> Summary:
    """Summarise a data set or a library of `size` bytes.

    `recordings` lists the kept ones first, and `signature_split` gives their splits.
    """
    by_label = _by_label(header, recordings, signature_split)
    splits = {
        name: SplitSummary(
            examples=split.examples,
            loads=split.loads,
            signatures=sum(label.signatures[name] for label in by_label.values()),
            labels=sum(by_label[label].signatures[name] > 0 for label in header.labels),
        )
        for name, split in header.splits.items()
    }
    examples = sum(split.examples for split in splits.values())
    has_currents = bool(splits) and not header.recipes_only
    summary = Summary(
        **common_fields(store, header, recordings, size),
        lost_labels=list(_lost_labels(recordings)),
        splits=splits,
        examples=examples,
        kept=header.sizes.signatures,
        dropped=Counter(outcome.reason for outcome in recordings if outcome.reason),
        marks=_marks(recordings),
        by_label=by_label,
        notes=[],
        raw_bytes=4 * examples * header.sizes.window if has_currents else 0,
    )
    summary.notes = [*recording_notes(header.sources, recordings), *_split_notes(summary)]
    if splits:
        settings = Splitting.model_validate(header.config["split"])
        summary.notes += fold_and_pin_notes(recordings, settings, header.seed, header.background)
    return summary


def _by_label(
    header: Header, recordings: list[Outcome], signature_split: IntArray | None
) -> dict[str, LabelSummary]:
    members = defaultdict(list)
    for index, outcome in enumerate(recordings):
        members[outcome.label].append(index)
    summaries = {}
    for label, indexes in sorted(members.items()):
        kept = [index for index in indexes if recordings[index].reason is None]
        counts = Counter(() if signature_split is None else signature_split[kept].tolist())
        summaries[label] = LabelSummary(
            kept=len(kept),
            devices=len({recordings[index].device for index in kept} - {None}),
            dropped=Counter(reason for index in indexes if (reason := recordings[index].reason)),
            signatures={name: counts[SPLITS.index(name)] for name in header.splits},
        )
    return summaries


def recording_notes(sources: list[SourceInfo], recordings: list[Outcome]) -> Iterable[str]:
    """Say what a user should know of the sources, and of the recordings that were kept or lost."""
    if simulated := [source for source in sources if source.kind == "simulated"]:
        which = "The" if len(simulated) == len(sources) else "Some"
        yield f"{which} recordings are simulated, not measured."
    for source in sources:
        if source.absent:
            named = f", such as {', '.join(source.absent_files)}" if source.absent_files else ""
            yield f"{source.name}: {source.absent:,} listed recording(s) are absent{named}."
        if source.unlisted:
            yield f"{source.name}: {source.unlisted:,} file(s) have no metadata, and were not read."
    for name, dropped in _lost_labels(recordings).items():
        reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.items())
        yield f"The label {name} was lost whole: all its recordings were dropped ({reasons})."
    for mark, count in _marks(recordings).items():
        yield f"{count:,} recording(s) {_MARK_NOTES[mark]}."


def _lost_labels(recordings: list[Outcome]) -> dict[str, Counter[Reason | None]]:
    """Find the labels of which every recording was dropped, and count the reasons.

    A label that the user left out on purpose is not lost.
    """
    reasons_of_label: dict[str, Counter[Reason | None]] = defaultdict(Counter)
    for outcome in recordings:
        reasons_of_label[outcome.label][outcome.reason] += 1
    return {
        label: reasons
        for label, reasons in sorted(reasons_of_label.items())
        if None not in reasons and Reason.NOT_CHOSEN not in reasons
    }


def _marks(recordings: list[Outcome]) -> Counter[Mark]:
    return Counter(mark for outcome in recordings if not outcome.reason for mark in outcome.marks)


def _split_notes(summary: Summary) -> Iterable[str]:
    if not summary.splits:
        return
    if summary.background:
        yield f"In the background, unlabelled: {', '.join(summary.background)}."
    unit = summary.config["split"]["by"]
    incomplete = defaultdict(list)
    for name in summary.labels:
        present = [split for split, n in summary.by_label[name].signatures.items() if n]
        if len(present) < len(summary.splits):
            incomplete[" and ".join(present)].append(name)
    lacking = f"unpinned {unit}s" if "pins" in summary.config["split"] else f"{unit}s"
    for present_in, names in incomplete.items():
        yield f"In {present_in} only, for lack of {lacking}: {', '.join(names)}."
    if summary.config["mix"]["loads"] is None:
        yield from _notes_on_few_labels(summary.splits)
    corrected = summary.config["normalize"].get("correct_distortion")
    if summary.config["preset"] == "default" and not corrected:
        yield (
            "The currents keep the distortion of each recording's voltage, which a model may "
            "learn. To take it out, normalise the recordings with normalize.correct_distortion."
        )
    if unit == "recording":
        yield "Split by recording: a device in the test split may also be in training."


def _notes_on_few_labels(splits: dict[str, SplitSummary]) -> Iterable[str]:
    """Name the splits that have too few labels for the default of up to 10 at once."""
    by_count = defaultdict(list)
    for name, split in splits.items():
        if split.labels < _MOST_LABELS_ON:
            by_count[split.labels].append(name)
    for count, names in by_count.items():
        where = "each split" if len(names) == len(splits) else " and ".join(names)
        yield f"There are {count} label(s) in {where}, so no example there has more than that on."


def _counts(counts: dict[Reason, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def _ranges(values: list[int]) -> str:
    """Write sorted numbers as "1 to 10" if they have no gap, and otherwise as a list."""
    unbroken = len(values) > 2 and values[-1] - values[0] == len(values) - 1
    return f"{values[0]} to {values[-1]}" if unbroken else ", ".join(map(str, values))
