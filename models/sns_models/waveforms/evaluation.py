"""Score a run on a test split, or on measured mixtures."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

import sns_fast
from sns_fast.toolkit import (
    SPLITS,
    BoolArray,
    MeasuredMixture,
    Normalization,
    Progress,
    Seconds,
    counter,
    is_store,
    kind_of,
    open_mixtures,
    read_pieces,
)
from sns_models.runs import Run, RunError
from sns_models.tasks import Options
from sns_models.waveforms.confusion import confusions_of
from sns_models.waveforms.data import Mixtures
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.home_scores import score_homes
from sns_models.waveforms.inference import SAMPLES_AT_ONCE, EstimatesPower, infer
from sns_models.waveforms.logbook import Logbook
from sns_models.waveforms.notices import gather
from sns_models.waveforms.prediction import follow_to_the_end
from sns_models.waveforms.results import Evaluation, HomesEvaluation
from sns_models.waveforms.scores import Scored, summarize

_ROUNDING: Seconds = 1e-6


@dataclass(frozen=True)
class EvaluateOptions(Options):
    """The options of `sns_models.evaluate` that apply to a waveform model."""

    split: str | None = None
    generation: bool = False
    home: str | None = None
    adapt: bool = False


def evaluate(
    run: Run, data: str, options: EvaluateOptions, progress: Progress
) -> Evaluation | HomesEvaluation:
    """What `sns_models.evaluate` does for a waveform model."""
    split, generation = options.split or "test", options.generation
    stored = is_store(data)
    if stored and generation:
        raise RunError(f"{data}: is a store, and generation applies to measured mixtures")
    if stored and kind_of(data) == "homes":
        homes = sns_fast.open_homes(data)
        _require_the_same_normalization(run, homes.config.normalize, data)
        return score_homes(
            run, homes, data, progress, split=split, home=options.home, adapt=options.adapt
        )
    if options.home is not None or options.adapt:
        raise RunError(f"{data}: is not a store of homes, to which home and adapt apply")
    if stored:
        scored = _score_store(run, sns_fast.open_dataset(data), data, split, progress)
    elif split != "test":
        raise RunError(f"{data}: is not a store, so it has no {split} split")
    else:
        scored = _score_measured(run, data, generation, progress)
        split = "measured"
    if not scored.truth.any():
        shortest = run.facts_as(WaveformFacts).min_on
        raise RunError(f"{data}: no label of {run.path} is on for {shortest:g} s in any window")
    return summarize(run, scored, data, split)


def _require_the_same_normalization(run: Run, settings: Normalization, where: str) -> None:
    own = run.facts_as(WaveformFacts).normalization
    for key in ("rate", "frequency", "voltage"):
        found, wanted = getattr(settings, key), getattr(own, key)
        if found != wanted:
            raise RunError(f"{where}: its {key} is {found:g}, and that of {run.path} is {wanted:g}")


def _score_store(
    run: Run, dataset: sns_fast.Dataset, where: str, split: str, progress: Progress
) -> Scored:
    """Run the network on one split of a store, for the labels that the two have in common."""
    facts = run.facts_as(WaveformFacts)
    shared = [label for label in facts.labels if label in dataset.labels]
    if not shared:
        raise RunError(
            f"{where}: shares no label with {run.path}, which knows {', '.join(facts.labels)}"
        )
    _require_the_same_normalization(run, dataset.config.normalize, where)
    if split not in dataset:
        raise RunError(f"{where}: has no {split} split, only {', '.join(dataset)}")
    data = Mixtures(dataset, split)
    advance = counter(progress, "scoring", len(data))
    found, truth = infer(run.network, data, len(data), advance, outputs=len(facts.labels))
    probability, watts = found[0].sigmoid().numpy(), found[1].numpy()
    on, true_watts = truth[0].bool().numpy(), truth[1].numpy()
    switching = _switching(dataset, split)
    named = probability > run.outcome.thresholds["presence"]
    in_run = [facts.labels.index(label) for label in shared]
    in_store = [dataset.labels.index(label) for label in shared]
    scored = Scored(
        labels=shared,
        probability=probability[:, in_run],
        truth=on[:, in_store],
        steady=on[:, in_store] & ~switching[:, in_store],
        all_steady=np.count_nonzero(switching, axis=1) == 0,
        confusions=confusions_of(dataset.labels, on, facts.labels, named),
        unknown_labels=[label for label in dataset.labels if label not in shared],
        absent_labels=[label for label in facts.labels if label not in shared],
        simulated=dataset.library.simulated,
    )
    if isinstance(run.network, EstimatesPower):
        scored.watts, scored.true_watts = watts[:, in_run], true_watts[:, in_store]
    _add_notes_on_store(scored, facts, dataset, split)
    return scored


def _add_notes_on_store(
    scored: Scored, facts: WaveformFacts, dataset: sns_fast.Dataset, split: str
) -> None:
    """Note how the store differs from the training data, and what of it was trained on."""
    if dataset.config.normalize.correct_distortion != facts.normalization.correct_distortion:
        scored.notes.append(
            "Of the store and the run, only one has normalize.correct_distortion, so the currents "
            "differ in shape from those that `predict` would give this model."
        )
    if facts.taught:
        scored.notes.append(
            "A store of mixtures is scored on the network alone, without the taught devices."
        )
    members = np.flatnonzero(dataset.signature_split == SPLITS.index(split))
    recordings = [dataset.library.recordings[index] for index in members]
    trained = set(facts.signatures)
    reused = [recording for recording in recordings if recording.signature_digest in trained]
    # A device whose recording was trained on is not new, even if it has another name now.
    seen_by_digest = {recording.device.casefold() for recording in reused if recording.device}
    _count_seen_devices(
        scored, {recording.device for recording in recordings}, facts, split, seen_by_digest
    )
    if reused:
        scored.notes.append(
            f"{len(reused)} of its {len(recordings)} recordings were themselves trained on."
        )


def _switching(dataset: sns_fast.Dataset, split: str) -> BoolArray:
    """For each example and each label of the library, whether a load of it is not steady."""
    examples = dataset[split]
    step = max(16 * SAMPLES_AT_ONCE // dataset.renderer.window, 1)
    switching = np.zeros((len(examples), len(dataset.library.labels)), bool)
    for first in range(0, len(examples), step):
        loads = examples.timelines(slice(first, first + step))
        rows, slots = np.nonzero((loads.label >= 0) & ~loads.steady)
        switching[first + rows, loads.label[rows, slots]] = True
    return switching


def _score_measured(run: Run, where: str, generation: bool, progress: Progress) -> Scored:
    """Follow each measured recording as `predict` does, and cut the result into windows."""
    facts = run.facts_as(WaveformFacts)
    source = open_mixtures(where, synonyms=facts.synonyms)
    named = {label for mixture in source.mixtures for label in mixture.on}
    labels = list(dict.fromkeys([*facts.labels, *(device.label for device in facts.taught)]))
    if not named & set(labels):
        raise RunError(f"{where}: none of its labels is among those of {run.path}")
    advance = counter(progress, "scoring", len(source.mixtures))
    window = facts.window // facts.normalization.cycle
    parts, faults, energies = [], [], []
    first_details: dict[str, str] = {}
    for mixture in source.mixtures:
        read = partial(read_pieces, mixture.recording)
        file = str(mixture.recording.file)
        try:
            follower, logbook = follow_to_the_end(run, read, file, window, generation=generation)
        except sns_fast.SourceError as error:
            # Files that fail for one reason share one note, which gives the details of the first.
            reason, _, detail = str(error).removeprefix(f"{file}: ").partition(": ")
            if reason not in first_details:
                first_details[reason] = f"; in the first, {detail}" if detail else ""
            faults.append((f"were left out ({reason}{first_details[reason]})", mixture.name))
        else:
            parts.append(_label_windows(logbook, mixture, labels, facts.min_on))
            edges, watts = logbook.steps()
            joules = watts @ np.diff(edges)
            explained = sum(own for event, own in logbook.runs if event.label is not None)
            energies.append([edges[-1], joules, joules - explained])
            faults += [(fault, mixture.name) for fault in follower.noticed.faults()]
        advance(1)
    notes = gather(faults, len(source.mixtures))
    if not parts:
        raise RunError(f"{where}: no recording is usable. {notes[0]}")
    if source.absent or source.unlisted:
        notes.append(
            f"{source.absent} listed file(s) are absent, and {source.unlisted} have no entry."
        )
    windows = _Windows(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
    scored = Scored(
        labels=labels,
        probability=windows.named.astype(np.float32),
        truth=windows.truth,
        steady=windows.steady,
        all_steady=windows.all_steady,
        confusions=confusions_of(labels, windows.truth, labels, windows.named),
        unknown_labels=sorted(named - set(labels)),
        notes=notes,
    )
    all_seconds, measured_joules, unexplained_joules = np.sum(energies, axis=0)
    scored.measured_watts = float(measured_joules / all_seconds)
    scored.unexplained_watts = float(unexplained_joules / all_seconds)
    devices: set[str | None] = set()
    for mixture in source.mixtures:
        if mixture.devices:
            devices.update(mixture.devices)
        else:
            devices.add(None)
    _count_seen_devices(scored, devices, facts, "measured", set())
    return scored


class _Windows(NamedTuple):
    """The windows of measured recordings. All but the last array are (windows, labels)."""

    named: BoolArray
    truth: BoolArray
    steady: BoolArray
    all_steady: BoolArray


def _label_windows(
    logbook: Logbook, mixture: MeasuredMixture, labels: list[str], min_on: Seconds
) -> _Windows:
    """Say which labels were named, and which were on, in each window of one recording.

    As in training, a label is present if it is on for `min_on`. Where it is on for a shorter time,
    it counts as neither present nor named.
    """
    edges, _ = logbook.steps()
    begin, end = edges[:-1].copy(), edges[1:]
    if logbook.ragged and len(begin) > 1:
        # The last window is short, so it is extended backwards. If it would then mostly repeat the
        # one before, it is dropped, so that the same seconds do not count twice.
        length = end[-2] - begin[-2]
        if end[-1] - begin[-1] < length / 2:
            begin, end = begin[:-1], end[:-1]
        else:
            begin[-1] = end[-1] - length
    true_seconds, found_seconds = np.zeros((2, len(begin), len(labels)))
    for column, label in enumerate(labels):
        found_seconds[:, column] = logbook.time_on(label).between(begin, end)
        for on, off in mixture.on.get(label, ()):
            true_seconds[:, column] += np.maximum(np.minimum(end, off) - np.maximum(begin, on), 0)
    lengths = (end - begin)[:, None]
    enough = np.minimum(min_on, lengths)
    truth = true_seconds >= enough - _ROUNDING
    absent = true_seconds == 0
    named = (found_seconds >= enough / 2) & (truth | absent)
    steady = true_seconds >= lengths - _ROUNDING
    return _Windows(named, truth, steady, all_steady=(steady | absent).all(axis=1))


def _count_seen_devices(
    scored: Scored,
    names: set[str | None],
    facts: WaveformFacts,
    split: str,
    seen_by_digest: set[str],
) -> None:
    """Count the devices that were trained on, by their names or by their recordings' digests."""
    if None in names or not facts.devices:
        scored.notes.append(
            f"The {split} devices have no names, and may have been seen in training."
        )
        return
    devices = {name.casefold() for name in names if name}
    scored.devices = len(devices)
    scored.devices_seen = len(devices & {*facts.devices, *seen_by_digest})
    scored.notes.append(
        f"{scored.devices_seen or 'None'} of the {len(devices)} {split} devices were seen "
        "in training."
    )
