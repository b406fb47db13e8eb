"""Every setting of a run: a preset, overridden by a TOML file, overridden by options."""

import math
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from sns_fast.base.units import Amperes, Cycles, Float32Array, Samples, Seconds
from sns_fast.settings.sections import ConfigLike, Section, load_settings

SPLITS = ("train", "validation", "test")
MAX_LOADS = 64
MAX_SPARE_LOADS = 16
MAX_WINDOW_SAMPLES = 2**24
MAX_SHARD_SAMPLES = 2**28
MAX_VARIETY = 4.0
MAX_FOLDS = 1000
LIBRARY_SECTIONS = {"synonyms", "simulator", "normalize"}
"""The parts of a config that a library depends on."""

Preset: TypeAlias = Literal["default", "paper"]
SplitBy: TypeAlias = Literal["device", "recording"]
Device: TypeAlias = Literal["cpu", "cuda"]
Seed: TypeAlias = Annotated[int, Field(ge=0, lt=2**63)]
Duration: TypeAlias = Annotated[float, Field(ge=1e-3, le=1e6)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Gain: TypeAlias = Annotated[float, Field(ge=0.01, le=100)]
LoadCount: TypeAlias = Annotated[int, Field(ge=1, le=MAX_LOADS)]
Variety: TypeAlias = Annotated[float, Field(ge=0, le=MAX_VARIETY)] | Literal["auto"]

# A split by device means that a model will meet new devices, so training varies them much more.
_VARIETY_BY_SPLIT = {"device": 1.0, "recording": 0.1}

BEYOND_THE_PAPER = ("correct_distortion", "repeat_captures", "drop_standby")
"""The steps of normalisation that the `default` preset adds to the paper's six."""

# Stores of the first release lack these keys, and were made as these values say.
_LATER_KEYS: dict[str, dict[str, Any]] = {
    "normalize": dict.fromkeys(BEYOND_THE_PAPER, False),
    "mix": {"grids": False, "variety": 0.0},
}

_PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "normalize": dict.fromkeys(BEYOND_THE_PAPER, True),
        "mix": {"examples": 10_000},
    },
    "paper": {
        "normalize": {"max_duration": 5.0},
        "split": {"by": "recording"},
        "mix": {
            "sustain": False,
            "steady": 0.25,  # unused without `sustain`, but kept so that fingerprints stay the same
            "empty": 0.0,
            "further_devices": 0,
            "background": 0,
            "grids": False,
            "variety": 0.0,
        },
    },
}


class Normalization(Section):
    """The settings by which a recording becomes a signature. They are the table `normalize`.

    The last three switches are steps that the COLD paper does not have. They are off in this class,
    and the preset "default" turns them on. So a run whose stored settings lack them still reads
    recordings as it did in training.

    Attributes:
        max_thd: The most total harmonic distortion of the voltage that a recording may have.
        on_threshold: The RMS current in amperes, as recorded, from which a cycle counts as on.
        on_threshold_by_source: Other thresholds for some sources, by their kind or their folder's
            name.
        min_duration: The fewest seconds for which a recording's device must be on.
        max_duration: The most seconds that are kept from a signature's start. None keeps all.
        frequency: The mains frequency of the signatures, in hertz.
        rate: Their samples in a second. It must give a whole number of samples in a cycle.
        voltage: The peak of their voltage, in volts.
        mains_range: The least and the greatest RMS voltage that is accepted as mains.
        correct_distortion: Whether to take the effect of the voltage's distortion out of the
            current.
        repeat_captures: Whether to repeat a recording that holds only a few steady cycles.
        drop_standby: Whether standby and warm-up count as off.

    Examples:
        >>> import sns_fast
        >>> settings = sns_fast.toolkit.Normalization()
        >>> settings.cycle, settings.cycles(5.0)
        (80, 250)
        >>> settings.reference_voltage(1)[[0, 40]]
        array([ 311., -311.], dtype=float32)
    """

    max_thd: PositiveFloat = 0.1
    on_threshold: NonNegativeFloat = 0.1
    on_threshold_by_source: dict[str, NonNegativeFloat] = {"whited": 0.0}
    min_duration: Annotated[float, Field(ge=0, le=1e6)] = 1.0
    max_duration: Duration | None = None
    frequency: PositiveFloat = 50.0
    rate: PositiveFloat = 4000.0
    voltage: PositiveFloat = 311.0
    mains_range: tuple[PositiveFloat, PositiveFloat] = (80.0, 480.0)
    correct_distortion: bool = False
    repeat_captures: bool = False
    drop_standby: bool = False

    @property
    def cycle(self) -> Samples:
        """The number of samples in one mains cycle."""
        return round(self.rate / self.frequency)

    def cycles(self, duration: Seconds) -> Cycles:
        """Convert a duration into mains cycles.

        Args:
            duration: The duration in seconds.

        Returns:
            The fewest whole cycles that last at least that long.
        """
        return math.ceil(duration * self.frequency - 1e-9)

    def reference_voltage(self, cycles: Cycles) -> Float32Array:
        """Make the voltage that every signature is aligned to: a sine that starts on its peak.

        Args:
            cycles: Its length, in mains cycles.

        Returns:
            The voltage in volts, of shape (cycles * samples in a cycle,).
        """
        cycle = self.voltage * np.cos(2 * np.pi * np.arange(self.cycle) / self.cycle)
        return np.tile(cycle.astype(np.float32), cycles)

    @field_validator("on_threshold_by_source")
    @classmethod
    def _keep_small_whited_loads(cls, thresholds: dict[str, Amperes]) -> dict[str, Amperes]:
        return {"whited": 0.0} | {name.casefold(): value for name, value in thresholds.items()}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not math.isclose(self.cycle * self.frequency, self.rate) or not 8 <= self.cycle <= 4096:
            raise ValueError(
                f"rate / frequency must be a whole number from 8 to 4096, not "
                f"{self.rate:g} / {self.frequency:g}"
            )
        return self


class Simulation(Section):
    """The simulated recordings that serve when no source is given."""

    seed: Seed = 0
    devices: Annotated[int, Field(ge=1, le=1000)] = 10
    recordings: Annotated[int, Field(ge=1, le=100)] = 2


class Pins(Section):
    """The devices that go to each split, whatever the seed."""

    model_config = Section.model_config | {"coerce_numbers_to_str": True}

    train: list[str] = []
    validation: list[str] = []
    test: list[str] = []

    def split_of_device(self) -> dict[str, int]:
        """Map each pinned device to the index of its split in `SPLITS`."""
        return {device: at for at, name in enumerate(SPLITS) for device in getattr(self, name)}

    @field_validator(*SPLITS, mode="before")
    @classmethod
    def _take_one_name_as_a_list(cls, devices: Any) -> Any:
        return [devices] if isinstance(devices, str | int) else devices

    @field_validator(*SPLITS)
    @classmethod
    def _tidy(cls, devices: list[str]) -> list[str]:
        """Spell the names as a manifest does, and sort them so that their order changes nothing."""
        return sorted({" ".join(unicodedata.normalize("NFC", name).split()) for name in devices})

    @model_validator(mode="after")
    def _check(self) -> Self:
        first: dict[str, str] = {}
        for name in SPLITS:
            for device in getattr(self, name):
                if (other := first.setdefault(device.casefold(), name)) != name:
                    raise ValueError(f"{device!r} is pinned to both {other} and {name}")
        return self


class Splitting(Section):
    """How each label's signatures are shared among train, validation and test."""

    by: SplitBy = "device"
    fractions: tuple[PositiveFloat, NonNegativeFloat, NonNegativeFloat] = (0.6, 0.1, 0.3)
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] | None = None
    fold: NonNegativeInt = 0
    pins: Pins = Pins()

    @property
    def names(self) -> list[str]:
        """The splits that exist: those with a share or a pinned device, and test under folds."""
        used = {name for name, fraction in zip(SPLITS, self.fractions, strict=True) if fraction}
        used.update(SPLITS[split] for split in self.pins.split_of_device().values())
        if self.folds is not None:
            used.add("test")
        return [name for name in SPLITS if name in used]

    @model_serializer(mode="wrap")
    def _leave_out_what_is_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Omit unused folds and pins, so that the fingerprints of earlier stores still match."""
        unused: set[str] = set()
        if self.folds is None:
            unused.update(("folds", "fold"))
        if not self.pins.split_of_device():
            unused.add("pins")
        return {key: value for key, value in dump(self).items() if key not in unused}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not math.isclose(sum(self.fractions), 1, abs_tol=0.011):
            raise ValueError(f"fractions must add up to 1, not {sum(self.fractions):g}")
        if self.folds is None:
            if "fold" in self.model_fields_set:
                raise ValueError("fold chooses one of the folds, so set their number in folds")
        elif self.fold >= self.folds:
            raise ValueError(f"with {self.folds} folds, fold is from 0 to {self.folds - 1}")
        elif self.pins.test:
            raise ValueError(
                f"folds test each device once, so {self.pins.test[0]!r} cannot be pinned to test"
            )
        return self


class Mixing(Section):
    """Which mixtures are made."""

    examples: Annotated[int, Field(ge=1, le=10**12)] | None = None
    window: Duration = 5.0
    min_on: Duration = 1.0
    loads: dict[LoadCount, NonNegativeFloat] | None = None
    labels: Annotated[list[str], Field(min_length=1)] | None = None
    label_weights: dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]] = {}
    sustain: bool = True
    steady: Share = 0.5
    switching: Share = 0.5
    gain: tuple[Gain, Gain] = (1.0, 1.0)
    empty: Annotated[float, Field(ge=0, lt=1)] = 0.02
    further_devices: Annotated[int, Field(ge=0, le=MAX_SPARE_LOADS)] = 2
    background: Annotated[int, Field(ge=0, le=MAX_SPARE_LOADS)] = 2
    grids: bool = True
    variety: Variety = "auto"

    @field_validator("loads", mode="before")
    @classmethod
    def _weigh_a_list_equally(cls, loads: Any) -> Any:
        if isinstance(loads, int):
            loads = [loads]
        if isinstance(loads, list | tuple | range):
            return {str(w): 1.0 for w in loads}
        return loads

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gain[0] > self.gain[1]:
            raise ValueError("gain is the least and then the greatest, such as [0.9, 1.1]")
        if self.loads is not None:
            weights = set(self.loads.values()) - {0}
            if not weights:
                raise ValueError("loads must give some w a weight above 0")
            if self.examples is None and len(weights) > 1:
                raise ValueError(
                    "the paper's limits fix the examples of each w: list the loads without "
                    "weights, or set the number of examples"
                )
        return self


class Storage(Section):
    """What is written, and in what pieces."""

    recipes_only: bool = False
    shard_examples: Annotated[int, Field(ge=1, le=2**16)] | None = None


class JobQueue(Section):
    """A dask-jobqueue cluster that a command starts, and closes afterwards."""

    kind: Literal["slurm", "pbs", "lsf", "sge", "htcondor"] = "slurm"
    jobs: Annotated[int, Field(ge=1, le=100_000)] = 1
    options: dict[str, Any] = {}


class Config(Section):
    """All the settings, as `docs/generating.md` lists them."""

    preset: Preset = "default"
    seed: Seed = 0
    synonyms: dict[str, str] = {}
    simulator: Simulation = Simulation()
    normalize: Normalization = Normalization()
    split: Splitting = Splitting()
    mix: Mixing = Mixing()
    store: Storage = Storage()
    # It changes no value and may hold credentials, so it is never stored.
    cluster: Annotated[JobQueue | None, Field(exclude=True, repr=False)] = None

    @classmethod
    def defaults(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        return _PRESETS.get(str(given.get("preset", "default")), {})

    @property
    def window(self) -> Samples:
        """The number of samples in one example."""
        return self.normalize.cycles(self.mix.window) * self.normalize.cycle

    @property
    def variety(self) -> float:
        """`mix.variety` as a number."""
        return _VARIETY_BY_SPLIT[self.split.by] if self.mix.variety == "auto" else self.mix.variety

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not math.isclose(self.window, self.mix.window * self.normalize.rate):
            raise ValueError(
                f"mix.window must be whole mains cycles: try {self.window / self.normalize.rate:g}"
            )
        if (self.store.shard_examples or 1) * self.window > MAX_SHARD_SAMPLES:
            raise ValueError(f"a shard is past the limit of {MAX_SHARD_SAMPLES:,} samples")
        if self.window > MAX_WINDOW_SAMPLES:
            raise ValueError(f"mix.window is past the limit of {MAX_WINDOW_SAMPLES:,} samples")
        return self


def load_config(
    config: ConfigLike = None, under: Mapping[str, Any] | None = None, /, **options: Any
) -> Config:
    """Load the settings of `generate`. The arguments are those of `load_settings`."""
    return load_settings(Config, config, under, **options)


def with_later_keys(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Add to a store's config the keys that its release lacked, so that no preset fills them in."""
    return {
        name: _LATER_KEYS[name] | section if name in _LATER_KEYS else section
        for name, section in stored.items()
    }
