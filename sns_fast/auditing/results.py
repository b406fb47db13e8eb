"""What an audit finds."""

from pydantic import BaseModel

from sns_fast.base.units import Amperes, Watts


class DeviceAudit(BaseModel):
    """The recordings of one device under one label."""

    name: str | None
    """The device's name, or None for the recordings whose source names no device."""
    recordings: int
    watts: Watts
    """The median of their active powers."""


class LabelAudit(BaseModel):
    """The recordings of one label.

    Each figure is measured while the appliance works, on the voltage of the signatures.
    """

    recordings: int
    """The number of recordings that were kept."""
    dropped: int
    """The number of further recordings, which gave no signature or show only standby."""
    devices: list[DeviceAudit]
    least_watts: Watts
    watts: Watts
    """The median active power."""
    most_watts: Watts
    amperes: Amperes
    """The median RMS current."""
    power_factor: float
    """The median power factor."""
    outliers: int
    """The number of recordings that are unlike the rest."""


class Outlier(BaseModel):
    """A recording that is unlike the others of its label."""

    recording: str
    """Its source and file, as `plot` takes them."""
    label: str
    device: str | None
    watts: Watts
    distance: float
    """The distance to its own label, where 0 is alike."""
    resembles: str | None
    """The label that it is much nearer to, if there is one."""
    other_distance: float | None
    """The distance to that label."""


class Confusion(BaseModel):
    """Two labels that are hard to tell apart."""

    label: str
    other: str
    share: float
    """The share of the recordings of `label` that are about as near to `other` as to their own."""
    distance: float
    """The median distance from those recordings to `other`."""


class Combination(BaseModel):
    """The measured mixtures of one set of labels, against the sum of those labels' singles.

    Each figure is the median over the mixtures. A residual is the RMS of the difference between
    two mean cycles, as a share of the measured one's RMS.
    """

    labels: list[str]
    mixtures: int
    measured_watts: Watts
    summed_watts: Watts
    residual: float
    """The residual of the sum of each device's mean single, or each label's if none is named."""
    best_residual: float
    """The residual of the sum of the singles that fit each mixture best."""
    residual_amperes: Amperes
    """The RMS of the difference that `residual` measures."""
    smallest_amperes: Amperes
    """The RMS current of the smallest load, which a larger difference would hide."""
    worst_residual: float
    worst_mixture: str
    """The file that has `worst_residual`."""


class MixtureAudit(BaseModel):
    """Measured mixtures against sums of singles."""

    source: str
    mixtures: int
    """The number of files that were compared."""
    residual: float
    """The median residual over all of them."""
    combinations: list[Combination]
    """Each set of labels that was on together. The one with the worst residual comes first."""
    skipped: dict[str, str]
    """Each file that could not be compared, and why."""


class Audit(BaseModel):
    """The findings of `audit`."""

    store: str | None
    """The store's path or URL, or None if the data is only in memory."""
    simulated: bool
    """Whether any recording came from the simulator."""
    labels: dict[str, LabelAudit]
    """For each label, its `recordings`, `devices`, median `watts`, `power_factor` and more."""
    outliers: list[Outlier]
    """The recordings that are unlike their label. The most suspect one comes first."""
    confusions: list[Confusion]
    """The pairs of labels that are hard to tell apart. The hardest pair comes first."""
    mixtures: MixtureAudit | None
    """How far sums are from the measured mixtures, or None if no mixtures were given."""
    notes: list[str]
    """Sentences on what a user of the data should know."""
    report: str | None = None
    """The path of the HTML page, if one was written."""
