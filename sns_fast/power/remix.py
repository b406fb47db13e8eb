"""Remix training windows: put appliances from any training house over a measured background."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from sns_fast.base.stretches import stretches
from sns_fast.base.units import (
    Float32Array,
    Float64Array,
    Int64Array,
    IntArray,
    Seconds,
    UInt8Array,
    Watts,
)
from sns_fast.kernels.remix import Remix, Series, fill_windows
from sns_fast.kernels.replay import HIGH, LOW, OFF, Traces
from sns_fast.power.devices import DEVICES, simulate_devices
from sns_fast.power.excess import excess_of, excess_with_lag
from sns_fast.power.thresholds import Rule, status_of

_DISTRACTORS = (2.0, 0.7)  # switched loads and thermostats, on average, in a window
_SIMULATED_DEVICES = 250  # of each appliance; there are twice as many other loads
_SIMULATED_SPREAD = 0.35  # they differ from each other already
_OTHER_LOADS = 2.0  # simulated loads with no label, on average, in a window
_BARE_SHARE = 0.2  # of the remixed windows, which get no measured background


@dataclass(frozen=True)
class _Style:
    """How measured records are drawn and varied. `Traces` explains the first two numbers."""

    spread: float
    active_share: float
    idle_weight: float
    """How often a record that is never ON is drawn, relative to one that is sometimes ON."""


_PLAIN = _Style(spread=1.0, active_share=0.7, idle_weight=1.0)
_LIFELIKE = _Style(spread=0.7, active_share=0.5, idle_weight=0.1)


@dataclass(frozen=True)
class RemixedAppliance:
    """What remixing needs to know of an appliance."""

    label: str
    rule: Rule
    """When it counts as ON."""
    high: Watts
    """The power from which a phase counts as high, such as the heating of a dishwasher."""
    lent: Sequence[tuple[Float32Array, Rule]] = ()
    """Its watts and its rule in houses whose aggregate cannot be used."""


@dataclass(frozen=True)
class Remixing:
    """How many windows are remixed, and how."""

    share: float
    """The chance that a window is remixed."""
    lifelike: bool = False
    """Whether a window uses only one device of each appliance, and meters may lag each other."""
    simulated: float = 0.0
    """The chance that a device is simulated, if there is a simulator for its label."""


class Remixer:
    """Cuts training windows from household power, and remixes a share of them.

    It knows only the series that it is given. Any number of threads may `fill` at once.

    Args:
        aggregate: The watts of the houses, one after another, of shape (time,).
        targets: Watts and status, of shape (2, time, appliances), with NaN where they are unknown.
        windows: For each window, its first sample and the end of the stretch without a gap in which
            it lies. The shape is (windows, 2).
        size: The samples in a window.
        offsets: A window is moved later by a random number of samples under this, as far as its
            stretch allows.
        remixing: How many windows are remixed, and how.
        house_ends: For each house, the sample after its last.
        appliances: One for each column of `targets`.
        period: The seconds in a sample.

    Examples:
        >>> import sns_fast
        >>> import numpy as np
        >>> from sns_fast.toolkit import RemixedAppliance, Remixer, Remixing
        >>> kettle = np.float32([0, 0, 2000, 0] * 4)
        >>> remixer = Remixer(
        ...     aggregate=kettle + 100,
        ...     targets=np.float32([kettle, kettle > 0])[:, :, None],
        ...     windows=np.array([[0, 16], [8, 16]]),
        ...     size=4,
        ...     offsets=1,
        ...     remixing=Remixing(share=0),
        ...     house_ends=np.array([16]),
        ...     appliances=[RemixedAppliance("kettle", sns_fast.Rule(1000), high=1000)],
        ...     period=60,
        ... )
        >>> batch = np.empty((1, remixer.channels, remixer.size), np.float32)
        >>> remixer.fill([1], batch, seed=0, epoch=0)
        >>> batch[0].tolist()  # the aggregate, the kettle's power and its status
        [[100.0, 100.0, 2100.0, 100.0], [0.0, 0.0, 2000.0, 0.0], [0.0, 0.0, 1.0, 0.0]]
    """

    def __init__(
        self,
        aggregate: Float32Array,
        targets: Float32Array,
        windows: IntArray,
        *,
        size: int,
        offsets: int,
        remixing: Remixing,
        house_ends: IntArray,
        appliances: Sequence[RemixedAppliance],
        period: Seconds,
    ) -> None:
        shape = (2, len(aggregate), len(appliances))
        if targets.shape != shape or house_ends[-1] != len(aggregate):
            raise ValueError("the aggregate, targets, houses and appliances do not fit each other")
        firsts, ends = np.ascontiguousarray(windows.T, np.int64)
        room = ends - size - firsts + 1
        if firsts.min() < 0 or room.min() < 1 or ends.max() > len(aggregate) or offsets < 1:
            raise ValueError("every window must lie within its stretch of the aggregate")
        aggregate = np.ascontiguousarray(aggregate, np.float32)
        power, status = np.ascontiguousarray(targets.transpose(0, 2, 1), np.float32)
        self.channels, self.size = 1 + 2 * len(appliances), size
        self._series = Series(aggregate, power, status, firsts, np.minimum(room, offsets))
        self._remix = None
        if remixing.share:
            self._remix = _prepare(self._series, house_ends, appliances, remixing, period, size)

    def fill(self, rows: ArrayLike, out: Float32Array, *, seed: int, epoch: int) -> None:
        """Write a batch in one call that does not hold the GIL.

        Args:
            rows: The numbers of the windows. A window depends only on its number, the seed and the
                epoch.
            out: The array to fill, of shape (rows, `channels`, `size`). Its channels take the
                aggregate, then each appliance's watts, and then each appliance's status.
            seed: The run's seed, which is under 2**32.
            epoch: The number of the epoch. Each epoch has other random draws.
        """
        rows = np.ascontiguousarray(rows, np.int64)
        shape = (len(rows), self.channels, self.size)
        if out.shape != shape or out.dtype != np.float32:
            raise ValueError(
                f"out must be float32 of shape {shape}, not {out.dtype} of {out.shape}"
            )
        fill_windows(np.uint64(seed * 2**32 + epoch), rows, self._series, self._remix, out)


@dataclass(frozen=True)
class _Record:
    """The readings of one device without their gaps: each sample's watts, excess and phase."""

    watts: Float32Array
    excess: Float32Array
    kinds: UInt8Array
    """The kind of each sample's phase: `OFF`, `LOW` or `HIGH`."""
    standby: Watts
    """This power has been subtracted from `watts` while the device is OFF."""

    @classmethod
    def of(
        cls, watts: Float32Array, excess: Float32Array, status: Float32Array, high: Watts
    ) -> "_Record":
        known = np.isfinite(watts)
        watts, on = watts[known], status[known] == 1
        standby = 0.0 if on.all() else float(np.median(watts[~on]))
        watts = np.where(on, watts, np.maximum(watts - standby, 0))
        kinds = np.where(on, np.where(watts < high, LOW, HIGH), OFF).astype(np.uint8)
        return cls(watts, excess[known], kinds, standby)

    def activations(self) -> Int64Array:
        """Return the middle sample of each activation, or sample 0 if the device is never ON."""
        runs = stretches(self.kinds != OFF)
        return np.asarray(runs.sum(axis=1) // 2) if len(runs) else np.zeros(1, np.int64)


def _prepare(
    series: Series,
    house_ends: IntArray,
    appliances: Sequence[RemixedAppliance],
    remixing: Remixing,
    period: Seconds,
    size: int,
) -> Remix:
    """Split the houses into a background and records, and add the lent and the simulated ones."""
    rest = series.aggregate - np.nansum(series.power, axis=0)
    standby = np.zeros((len(house_ends), len(appliances)), np.float32)
    excess = np.zeros_like(series.power)
    measured: list[list[_Record]] = []
    simulated: list[list[_Record]] = []
    for row, appliance in enumerate(appliances):
        measured.append([])
        for house, (begin, end) in enumerate(pairwise([0, *house_ends])):
            watts, status = series.power[row, begin:end], series.status[row, begin:end]
            if np.isnan(watts).all():
                continue
            if remixing.lifelike:
                unexplained = rest[begin:end] - excess[:, begin:end].sum(0)
                excess[row, begin:end] = excess_with_lag(watts, unexplained, period)
            else:
                excess[row, begin:end] = excess_of(watts, rest[begin:end])
            record = _Record.of(watts, excess[row, begin:end], status, appliance.high)
            standby[house, row] = record.standby
            measured[row].append(record)
        for watts, rule in appliance.lent:
            status = status_of(watts, rule, period=period)
            measured[row].append(_Record.of(watts, np.zeros_like(watts), status, appliance.high))
        simulated.append(_simulate(appliance, period) if remixing.simulated else [])

    others = np.zeros(0, np.float32)
    if remixing.simulated:
        loads = simulate_devices(None, 2 * _SIMULATED_DEVICES, period)
        others = np.concatenate([shown for _, shown in loads])
        others = np.resize(others, max(len(others), size + 1))
    return Remix(
        share=float(remixing.share),
        background=rest - excess.sum(0),
        excess=excess,
        house_ends=np.ascontiguousarray(house_ends, np.int64),
        standby=standby,
        traces=_join(measured, simulated, [each.rule for each in appliances], remixing, period),
        distractors=_DISTRACTORS,
        period=float(period),
        others=others,
        other_count=_OTHER_LOADS if remixing.simulated else 0.0,
        bare_share=_BARE_SHARE if remixing.simulated else 0.0,
    )


def _simulate(appliance: RemixedAppliance, period: Seconds) -> list[_Record]:
    """Return records of simulated devices, or none if there is no simulator for this label."""
    if appliance.label not in DEVICES:
        return []
    records = []
    for watts, shown in simulate_devices(appliance.label, _SIMULATED_DEVICES, period):
        status = status_of(watts, appliance.rule, period=period)
        records.append(_Record.of(watts, shown - watts, status, appliance.high))
    return records


def _chances(measured: list[_Record], simulated: int, share: float, style: _Style) -> Float64Array:
    """Return the cumulative chance of each of an appliance's records. Simulated ones are last."""
    weights = np.array([1 if record.kinds.any() else style.idle_weight for record in measured])
    if simulated:
        weights = np.append((1 - share) * weights / weights.sum(), [share / simulated] * simulated)
    return np.asarray(weights.cumsum() / weights.sum())


def _join(
    measured: list[list[_Record]],
    simulated: list[list[_Record]],
    rules: list[Rule],
    remixing: Remixing,
    period: Seconds,
) -> Traces:
    """Lay the records of each appliance end to end."""
    style = _LIFELIKE if remixing.lifelike else _PLAIN
    records: list[_Record] = []
    appliance_starts, chances, spreads = [0], [], []
    for real, made_up in zip(measured, simulated, strict=True):
        records += real + made_up
        appliance_starts.append(len(records))
        chances.append(_chances(real, len(made_up), remixing.simulated, style))
        spreads += [style.spread] * len(real) + [_SIMULATED_SPREAD] * len(made_up)

    kinds = np.concatenate([record.kinds for record in records])
    record_starts = np.cumsum([0, *(len(record.kinds) for record in records)])
    changes = np.flatnonzero(kinds[1:] != kinds[:-1]) + 1
    borders = record_starts if remixing.lifelike else record_starts[appliance_starts]
    phase_starts = np.union1d(changes, borders)
    activations = [
        start + record.activations()
        for start, record in zip(record_starts[:-1], records, strict=True)
    ]
    return Traces(
        watts=np.concatenate([record.watts for record in records]),
        excess=np.concatenate([record.excess for record in records]),
        phase_kinds=kinds[phase_starts[:-1]],
        phase_starts=phase_starts,
        record_starts=record_starts,
        activations=np.concatenate(activations),
        activation_starts=np.cumsum([0, *map(len, activations)]),
        appliance_starts=np.array(appliance_starts),
        rules=np.array(
            [(rule.threshold, rule.min_off / period, rule.min_on / period) for rule in rules]
        ),
        chances=np.concatenate(chances),
        spreads=np.array(spreads),
        active_share=style.active_share,
        loops=remixing.lifelike,
    )
