"""The data and the runs behind docs/results.md. What is already in the work folder is kept."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import torch

import sns_fast
import sns_models
from benchmarks.common import DATA, ROOT, race, real_library
from sns_models.waveforms.metrics import f1

WORK = Path(os.environ.get("SNS_FAST_RESULTS", ROOT / ".results"))
SEEDS = (0, 1, 2)
LOOPED_SECONDS = 1.2  # as long as a signature from PLAID
_UP_TO_5 = {"loads": [1, 2, 3, 4, 5], "examples": 100_000}


@cache
def plaid():
    return sns_fast.normalize(DATA / "plaid-currents")


@cache
def long_recordings():
    """Those of `woehrl` that are steady for their first five seconds."""
    library = real_library()
    long = (library.steady.begin <= 800) & (library.steady.end >= 20_000)
    results = [
        result
        for result, steady in zip(library.results(), long, strict=False)
        if steady and result[0].file.startswith("woehrl") and "steady" in result[0].file
    ]
    return sns_fast.Library.assemble(results, library.settings, library.sources)


MIXTURES = {
    "paper": (real_library, {"preset": "paper"}),
    "default": (real_library, {"split": {"by": "recording"}, "mix": {"examples": 200_000}}),
    "unseen-paper": (plaid, {"preset": "paper", "split": {"by": "device"}, "mix": _UP_TO_5}),
    "unseen-default": (plaid, {"mix": _UP_TO_5}),
    "11-labels": (real_library, ROOT / "configs" / "11-nearest-labels.toml"),
    "5-labels": (real_library, ROOT / "configs" / "5-labels.toml"),
    "looped": (
        long_recordings,
        {
            "normalize": {"max_duration": LOOPED_SECONDS},
            "split": {"by": "recording"},
            "mix": {"steady": 1, "empty": 0, "further_devices": 0, "examples": 50_000},
        },
    ),
}


def store(data):
    path = WORK / f"{data}.zarr"
    if data == "ukdale":
        sns_fast.import_power(DATA / "ukdale", path)
    else:
        library, config = MIXTURES[data]
        sns_fast.generate(path, library(), config=config, recipes_only=True)
    return path


@dataclass(frozen=True)
class Experiment:
    """One model on one store. With no `minutes`, it takes the model's own steps."""

    data: str
    model: str
    minutes: float | None = None
    config: dict = field(default_factory=dict, compare=False)

    def train(self, seed):
        torch.set_num_threads(1)
        folder = WORK / f"{self.data}-{self.model}-{seed}"
        options = {"config": self.config, "minutes": self.minutes, "seed": seed, "device": "cpu"}
        return sns_models.train(self.model, WORK / f"{self.data}.zarr", folder, **options)

    def measure(self, seed):
        """The run, and its scores on the test split."""
        run = self.train(seed)
        power = self.data == "ukdale"
        saved, kind = (
            run.path / "test.json",
            (sns_models.PowerEvaluation if power else sns_models.Evaluation),
        )
        if not saved.exists():
            saved.write_text(sns_models.evaluate(run, report=False, device="cpu").model_dump_json())
        return run, kind.model_validate_json(saved.read_text())


def prediction_speed(run):
    """How many times faster than real time `predict` is, on one core."""
    torch.set_num_threads(1)
    if hasattr(run.facts, "period"):
        signal = np.random.default_rng(0).uniform(100, 3000, 100_000).astype(np.float32)
        duration = len(signal) * run.facts.period
    else:
        duration, angle = 300, 2 * np.pi * 50 * np.arange(300 * 10_000) / 10_000
        signal = sns_fast.Recording(325 * np.cos(angle), 5 * np.cos(angle - 0.3), 10_000, "load")
    return duration / race({"": lambda: sns_models.predict(run, signal, device="cpu")}, 3)[""]


@torch.no_grad()
def looped_and_recorded(run):
    """The mean F1 on looped test mixtures, and on sums of the same loads as they were recorded."""
    looped = sns_fast.open_dataset(run.record.data)
    whole = sns_fast.Renderer(long_recordings(), looped.renderer.window)
    assert [r.digest for r in whole.library.kept] == [r.digest for r in looped.library.kept]
    scores = []
    for first in range(0, len(looped["test"]), 250):
        e = looped["test"][first : first + 250]
        recorded = whole.current(sns_fast.Recipes(e.signature, 0 * e.start, gain=e.gain))
        logits = (run.network(torch.from_numpy(current)) for current in (e.current, recorded))
        found = (x.sigmoid().numpy() > run.outcome.thresholds["presence"] for x in logits)
        scores.append([f1(e.labels > 0, predicted, 1) for predicted in found])
    return np.concatenate(scores, axis=1).mean(axis=1)
