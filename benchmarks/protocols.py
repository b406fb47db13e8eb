"""The stores behind docs/results.md, and how a run on one is trained, scored and saved."""

import json
import os
import shutil
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import torch

import sns_fast
import sns_models
from benchmarks.common import DATA, REAL, ROOT
from sns_fast.settings.config import BEYOND_THE_PAPER
from sns_fast.signatures.assembly import assemble

WORK = Path(os.environ.get("SNS_FAST_RESULTS", ROOT / ".results"))
MEASURED = DATA / "aku-rli"
LOOPED_SECONDS = 1.2  # as long as a signature from PLAID
SMALL_LOADS = {"on_threshold": 0.03}  # the monitor of `aku-rli` is under the default threshold

_PACKED = "recordings.zarr"
_UP_TO_5 = {"loads": [1, 2, 3, 4, 5], "examples": 100_000}
_AS_RECORDED = {"grids": False, "variety": 0, "gain": [0.9, 1.1], "steady": 0.25}
# The first release kept eight recordings of standby, and its split of the devices rests on them.
_FIRST_SPLIT = {"normalize": {"drop_standby": False}}
_FIRST_NORMALIZATION = {"normalize": dict.fromkeys(BEYOND_THE_PAPER, False)}


@cache
def recordings():
    """The library of `bench` and `plaid-currents`, ready made if the data folder was packed."""
    packed = DATA / _PACKED
    return sns_fast.open_library(packed) if packed.exists() else sns_fast.normalize(REAL)


def pack(folder):
    """Write a data folder that is enough for the waveform protocols."""
    sns_fast.normalize(recordings(), folder / _PACKED, overwrite=True)
    for path in MEASURED.rglob("*.*"):
        copy = folder / path.relative_to(DATA)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def plaid():
    """The library of `plaid-currents` alone."""
    library = recordings()
    results = [result for result in library.results() if result[0].source == "plaid-currents"]
    sources = [source for source in library.sources if source.name == "plaid-currents"]
    return assemble(results, library.settings, sources)


@cache
def long_recordings():
    """The recordings of `woehrl` that are steady for their first five seconds."""
    library = recordings()
    long = (library.steady.begin <= 800) & (library.steady.end >= 20_000)
    results = [
        result
        for result, steady in zip(library.results(), long, strict=False)
        if steady and result[0].file.startswith("woehrl") and "steady" in result[0].file
    ]
    return assemble(results, library.settings, library.sources)


def singles():
    return MEASURED / "singles"


def of_singles(*, corrected, varied):
    """The defaults for the singles, with or without the two treatments of the grid."""
    return singles, {
        "normalize": SMALL_LOADS | {"correct_distortion": corrected},
        "split": {"by": "recording"},
        "mix": {} if varied else _AS_RECORDED,
    }


_SEEN, _UNSEEN = {"split": {"by": "recording"}}, {"split": {"by": "device"}}
# For each store of mixtures: the function that gives its source, and its config.
MIXTURES = {
    "singles": of_singles(corrected=True, varied=True),
    "singles-corrected": of_singles(corrected=True, varied=False),
    "singles-varied": of_singles(corrected=False, varied=True),
    "singles-plain": of_singles(corrected=False, varied=False),
    "paper": (recordings, {"preset": "paper"}),
    "default": (recordings, _SEEN | {"mix": {"examples": 200_000}}),
    "default-plain": (recordings, _SEEN | {"mix": {"examples": 200_000} | _AS_RECORDED}),
    "unseen-paper": (plaid, _UNSEEN | {"preset": "paper", "mix": _UP_TO_5}),
    "unseen-default": (plaid, {"mix": _UP_TO_5}),
    "first-split-default": (plaid, _FIRST_SPLIT | {"mix": _UP_TO_5}),
    "first-release-default": (plaid, _FIRST_NORMALIZATION | {"mix": _UP_TO_5 | _AS_RECORDED}),
    "11-labels": (recordings, ROOT / "configs" / "11-nearest-labels.toml"),
    "5-labels": (recordings, ROOT / "configs" / "5-labels.toml"),
    "looped": (
        long_recordings,
        {
            "normalize": {"max_duration": LOOPED_SECONDS},
            "split": {"by": "recording"},
            "mix": _AS_RECORDED
            | {"steady": 1, "empty": 0, "further_devices": 0, "examples": 50_000},
        },
    ),
}
# For each store of household power: its period in seconds.
PERIODS = {"refit-day": 8, "ukdale": 60}


def place_of(data):
    """Where the data set of this name lies: measured mixtures, or a store in the work folder."""
    return MEASURED / data if data in ("pairs", "larger") else WORK / f"{data}.zarr"


def prepare(data):
    """Write the store of this name, unless it is there."""
    WORK.mkdir(parents=True, exist_ok=True)
    if data in MIXTURES:
        source, config = MIXTURES[data]
        sns_fast.generate(place_of(data), source(), config=config, recipes_only=True)
    elif data in PERIODS and not place_of(data).exists():
        sns_fast.import_power(DATA / data, place_of(data), period=PERIODS[data])


@dataclass(frozen=True)
class Experiment:
    """One model on one store. Budgets are in steps, so that no score depends on the machine."""

    data: str
    model: str
    steps: int | None = None
    """The budget of a new run, by default the model's own. Tables show that of the saved runs."""
    config: dict = field(default_factory=dict, compare=False)
    also_on: tuple[str, ...] = ()
    """The data sets that it is scored on, beside its own test split."""
    seeds: tuple[int, ...] = (0, 1, 2)

    @property
    def name(self):
        """How the names of its files begin."""
        return f"{self.data}-{self.model}"

    @property
    def stores(self):
        """The names of the data sets that it needs."""
        return (self.data, *self.also_on)

    def path(self, seed):
        """The file of one run's scores."""
        return WORK / "scores" / f"{self.name}-{seed}.json"

    def run(self, seed, device):
        """Train and score, unless the scores are there."""
        path = self.path(seed)
        if not path.exists():
            torch.set_num_threads(1)
            scores = json.dumps(self.measure(WORK / path.stem, seed, device))
            path.parent.mkdir(exist_ok=True)
            path.with_suffix(".part").write_text(scores, "utf-8")
            path.with_suffix(".part").replace(path)

    def measure(self, folder, seed, device):
        """What is saved of one run: its steps, and its evaluation on each data set."""
        run = self.train(folder, seed, device)
        scores = {"steps": run.outcome.steps}
        for data in self.stores:
            evaluation = sns_models.evaluate(run, place_of(data), report=False, device=device)
            scores[data] = evaluation.model_dump(mode="json")
        return scores

    def train(self, folder, seed, device):
        options = {"config": self.config, "steps": self.steps, "seed": seed, "device": device}
        return sns_models.train(self.model, place_of(self.data), folder, devices=1, **options)

    def files(self):
        """The file of each seed that has been run."""
        any_seed = self.path("[0-9]*")
        return sorted(any_seed.parent.glob(any_seed.name))

    def saved(self):
        """What `measure` gave for each seed that has been run."""
        return [json.loads(path.read_text("utf-8")) for path in self.files()]

    def saved_steps(self):
        """The steps that the saved runs took. A row is a mean over them, so they must agree."""
        steps = {run.get("steps") for run in self.saved()}
        if len(steps) != 1 or None in steps:
            raise ValueError(f"{self.path('*')}: these runs must record one number of steps")
        return steps.pop()

    def scores(self, data=None):
        """Each run's evaluation on `data`, by default on its own test split."""
        kept = [saved[data or self.data] for saved in self.saved()]
        return [sns_models.Evaluation.model_validate(scores) for scores in kept]
