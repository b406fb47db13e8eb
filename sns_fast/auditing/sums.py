"""Compare measured mixtures with the sums of their singles. Every data set assumes they agree."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from sns_fast.auditing.results import Combination, MixtureAudit
from sns_fast.auditing.singles import Singles, rms
from sns_fast.base.errors import SourceError
from sns_fast.base.progress import Progress, counter
from sns_fast.base.threads import Threads
from sns_fast.base.units import Amperes, FloatArray, IntArray, Seconds
from sns_fast.recordings.mixtures import MeasuredMixture, MeasuredMixtures
from sns_fast.settings.config import Normalization
from sns_fast.signatures.streaming import lock_cycles

# This time is left out after a load is switched, while it settles.
_SETTLING: Seconds = 0.5
# This time is left out before a load is switched, since published times are not exact.
_MARGIN: Seconds = 0.1
_PASSES = 4

Labels = tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    """One combination in one file. Its cycles are amperes of shape (samples in a cycle,)."""

    file: str
    measured: FloatArray
    summed: FloatArray
    """The sum of the mean singles."""
    best: FloatArray
    """The sum of the singles that fit best."""
    smallest: Amperes
    """The RMS of the smallest of the mean singles."""

    @property
    def residual(self) -> float:
        return float(rms(self.measured - self.summed) / rms(self.measured))


def compare_mixtures(
    singles: Singles, listed: MeasuredMixtures, source: str, progress: Progress
) -> tuple[MixtureAudit, dict[Labels, Comparison]]:
    """Compare every mixture with the sum of its singles.

    Returns the findings and, for each combination, the comparison that has the median residual.
    """
    found: dict[Labels, list[Comparison]] = defaultdict(list)
    skipped: dict[str, str] = {}
    advance = counter(progress, "comparing", len(listed.mixtures))

    def collect(result: tuple[str, dict[Labels, Comparison] | str]) -> None:
        name, compared = result
        if isinstance(compared, str):
            skipped[name] = compared
        else:
            for labels, comparison in compared.items():
                found[labels].append(comparison)
        advance(1)

    Threads().run(partial(_compare_file, singles), listed.mixtures, collect)
    skipped = dict(sorted(skipped.items()))
    if not found:
        name, cause = next(iter(skipped.items()))
        raise SourceError(f"{source}: no mixture can be compared; for example {name}: {cause}")
    for comparisons in found.values():
        comparisons.sort(key=lambda comparison: (comparison.residual, comparison.file))
    combinations = [_summarize(singles, labels, found[labels]) for labels in sorted(found)]
    residuals = [comparison.residual for own in found.values() for comparison in own]
    audit = MixtureAudit(
        source=source,
        mixtures=len(listed.mixtures) - len(skipped),
        residual=float(np.median(residuals)),
        combinations=sorted(combinations, key=lambda combination: -combination.residual),
        skipped=skipped,
    )
    return audit, {labels: own[len(own) // 2] for labels, own in found.items()}


def _compare_file(
    singles: Singles, mixture: MeasuredMixture
) -> tuple[str, dict[Labels, Comparison] | str]:
    """Return the file's name, and a comparison for each of its combinations or why it has none."""
    try:
        cycles = _mean_cycles(mixture, singles.library.settings)
    except SourceError as error:
        return mixture.name, str(error).removeprefix(f"{mixture.recording.file}: ")
    compared = {}
    for labels, measured in cycles.items():
        if set(labels) <= singles.by_label.keys():
            loads = [singles.cycles[rows] for rows in _loads(singles, labels, mixture.devices)]
            means = np.array([load.mean(axis=0) for load in loads])
            best = _best_sum(measured, loads)
            smallest = float(rms(means).min())
            compared[labels] = Comparison(mixture.name, measured, means.sum(axis=0), best, smallest)
    if compared:
        return mixture.name, compared
    if unknown := sorted(mixture.on.keys() - singles.by_label.keys()):
        return mixture.name, f"the store has no single of {' or '.join(unknown)}"
    return mixture.name, "no loads stay on for long enough"


def _mean_cycles(mixture: MeasuredMixture, settings: Normalization) -> dict[Labels, FloatArray]:
    """Average the cycles of each set of labels that is on in a file, away from any switching."""
    times = sorted(
        {0.0, *(time for spans in mixture.on.values() for span in spans for time in span)}
    )
    stretches = []
    for begin, end in pairwise(times):
        on = [name for name, spans in mixture.on.items() if any(a <= begin < b for a, b in spans)]
        if on:
            settled = begin + _SETTLING if begin else 0
            stretches.append((tuple(sorted(on)), settled, end - _MARGIN))
    sums: dict[Labels, FloatArray] = defaultdict(lambda: np.zeros(settings.cycle))
    counts: dict[Labels, int] = defaultdict(int)
    sign = 1
    for block in lock_cycles(mixture.recording, settings):
        if block.both_ways:
            raise SourceError("it both draws power and feeds it back, as no sum of loads does")
        sign = -1 if block.reversed else 1
        powered = block.current.any(axis=1)
        for labels, begin, end in stretches:
            inside = powered & (block.edges[:-1] >= begin) & (block.edges[1:] <= end)
            sums[labels] += block.current[inside].sum(axis=0, dtype=np.float64)
            counts[labels] += int(np.count_nonzero(inside))
    return {labels: sign * sums[labels] / count for labels, count in counts.items() if count}


def _loads(singles: Singles, labels: Labels, devices: set[str]) -> list[IntArray]:
    """Find the rows that may stand for each load: its named device's, or else its whole label's."""
    named = {device.casefold() for device in devices}
    loads: list[IntArray] = []
    for label in labels:
        by_device = defaultdict(list)
        if named:
            for row in singles.by_label[label]:
                device = (singles.recordings[row].device or "").casefold()
                if device in named:
                    by_device[device].append(row)
        if by_device:
            loads += [np.array(rows) for rows in by_device.values()]
        else:
            loads.append(singles.by_label[label])
    return loads


def _best_sum(measured: FloatArray, loads: list[FloatArray]) -> FloatArray:
    """Find the sum of one cycle of each load that fits best, by improving one load at a time."""
    chosen = np.array([load.mean(axis=0) for load in loads])
    largest_first = np.argsort(-rms(chosen))
    for _ in range(_PASSES):
        for at in largest_first:
            rest = measured - chosen.sum(axis=0) + chosen[at]
            chosen[at] = loads[at][rms(loads[at] - rest).argmin()]
    return np.asarray(chosen.sum(axis=0))


def _summarize(singles: Singles, labels: Labels, comparisons: list[Comparison]) -> Combination:
    """Take the medians of one combination. Its `comparisons` are sorted by their residuals."""
    measured = np.array([comparison.measured for comparison in comparisons])
    summed = np.array([comparison.summed for comparison in comparisons])
    best = np.array([comparison.best for comparison in comparisons])
    return Combination(
        labels=list(labels),
        mixtures=len(comparisons),
        measured_watts=float(np.median(singles.watts_of(measured))),
        summed_watts=float(np.median(singles.watts_of(summed))),
        residual=float(np.median([comparison.residual for comparison in comparisons])),
        best_residual=float(np.median(rms(measured - best) / rms(measured))),
        residual_amperes=float(np.median(rms(measured - summed))),
        smallest_amperes=float(np.median([comparison.smallest for comparison in comparisons])),
        worst_residual=comparisons[-1].residual,
        worst_mixture=comparisons[-1].file,
    )
