"""The kinds of run that differ from a plain `Experiment`, and what each of them saves."""

import time
from dataclasses import dataclass

import numpy as np
import torch

import sns_fast
import sns_models
from benchmarks.common import race
from benchmarks.protocols import (
    SMALL_LOADS,
    WORK,
    Experiment,
    long_recordings,
    place_of,
    singles,
)
from sns_fast.toolkit import f1, lock_cycles, open_mixtures

FOLDS = 5
METHODS = ("mp", "vs", "at")
PRESETS = {"refit-day": "refit", "ukdale": "ukdale"}


class Folds(Experiment):
    """Cross-validation over the store's devices, each of which is tested once."""

    @property
    def name(self):
        return f"folds-{super().name}"

    def measure(self, folder, seed, device):
        options = {"config": self.config, "steps": self.steps, "seeds": [seed], "device": device}
        sweep = sns_models.sweep(self.model, place_of(self.data), folder, folds=FOLDS, **options)
        return [
            {"steps": cell.steps, self.data: cell.scores.model_dump(mode="json")}
            for cell in sweep.cells
        ]

    def saved(self):
        """The scores of each fold of each seed."""
        return [fold for folds in super().saved() for fold in folds]


class Looping(Experiment):
    """Is a model that learnt from sustained loads as good on loads as they were recorded?"""

    def measure(self, folder, seed, device):
        run = self.train(folder, seed, device)
        looped, recorded = looped_and_recorded(run)
        return {"steps": run.outcome.steps, "looped": looped, "recorded": recorded}


@torch.no_grad()
def looped_and_recorded(run):
    """The mean F1 on looped test mixtures, and on sums of the same loads as they were recorded."""
    looped = sns_fast.open_dataset(run.record.data)
    whole = sns_fast.Renderer(long_recordings(), looped.renderer.window)
    assert [r.digest for r in whole.library.kept] == [r.digest for r in looped.library.kept]

    def f1_of(current, labels):
        probability = run.network(torch.from_numpy(current)).sigmoid().numpy()
        return f1(labels > 0, probability > run.outcome.thresholds["presence"], 1)

    scores = []
    for first in range(0, len(looped["test"]), 250):
        batch = looped["test"][first : first + 250]
        recipes = sns_fast.Recipes(batch.signature, np.zeros_like(batch.start), gain=batch.gain)
        currents = (batch.current, whole.current(recipes))
        scores.append([f1_of(current, batch.labels) for current in currents])
    return np.concatenate(scores, axis=1).mean(axis=1)


class Residuals(Experiment):
    """How far each measured mixture lies from the sum of its singles. No model takes part."""

    def path(self, seed):
        return WORK / "scores" / "residuals.json"

    def measure(self, folder, seed, device):
        return {
            "recorded": residuals(self.stores, corrected=False),
            "corrected": residuals(self.stores, corrected=True),
        }


def residuals(data_sets, *, corrected):
    """For each mixture, the RMS amperes of its mean cycle, and of that less its singles' sum."""
    config = {"normalize": SMALL_LOADS | {"correct_distortion": corrected}}
    library = sns_fast.normalize(singles(), config=config)
    cycles = [signature.current.mean(axis=0) for _, signature in library.results() if signature]
    alone = {
        label: np.array(cycles)[library.label == index].mean(axis=0)
        for index, label in enumerate(library.labels)
    }

    def compare(mixture):
        blocks = lock_cycles(mixture.recording, library.settings)
        measured = np.concatenate([block.current for block in blocks]).mean(axis=0)
        residual = measured - sum(alone[label] for label in mixture.on)
        return {
            "labels": sorted(mixture.on),
            "current": float(measured.std()),
            "residual": float(residual.std()),
        }

    return {data: list(map(compare, open_mixtures(place_of(data)).mixtures)) for data in data_sets}


class Cost(Experiment):
    """How fast a waveform model trains and predicts on one core, from a short run."""

    def path(self, seed):
        return WORK / "scores" / f"cost-{self.model}.json"

    def measure(self, folder, seed, device):
        def train(steps):
            began = time.process_time()
            options = {"config": self.config, "steps": steps, "device": "cpu", "overwrite": True}
            run = sns_models.train(self.model, place_of(self.data), folder, **options)
            return run, time.process_time() - began

        # The first run loads the kernels, and the difference of the others leaves out start-up.
        _, (short, short_seconds), (long, long_seconds) = map(train, (10, 50, 350))
        windows = long.outcome.examples - short.outcome.examples
        duration, rate = 300, 10_000
        angle = 2 * np.pi * 50 * np.arange(duration * rate) / rate
        signal = sns_fast.Recording(325 * np.cos(angle), 5 * np.cos(angle - 0.3), rate, "load")
        return {
            "parameters": long.outcome.parameters,
            "windows_to_a_second": windows / (long_seconds - short_seconds),
            "times_real_time": duration / seconds_to_predict(long, signal),
        }


def seconds_to_predict(run, data):
    """The CPU time of `predict`, as the median of three."""
    predicting = {"predict": lambda: sns_models.predict(run, data, device="cpu")}
    return race(predicting, rounds=3, clock=time.process_time)["predict"]


@dataclass(frozen=True)
class OnHouses(Experiment):
    """A model of household power, under the preset of its store."""

    borrows: str = ""
    """Another store to learn from and its houses, as `--also` takes them."""

    @property
    def borrowed_store(self):
        return self.borrows.partition("=")[0]

    @property
    def name(self):
        return f"{super().name}-also" if self.borrows else super().name

    @property
    def stores(self):
        return (self.data, self.borrowed_store) if self.borrows else (self.data,)

    def measure(self, folder, seed, device):
        options = {"preset": PRESETS[self.data], "seed": seed, "device": device}
        options |= {"devices": 1, "overwrite": True}
        if self.borrows:
            store, houses = self.borrows.split("=")
            options["also"] = {str(place_of(store)): houses.split(",")}
        # One step loads the kernels, and replaces any run that was cut short and would resume.
        sns_models.train(self.model, place_of(self.data), folder, steps=1, **options)
        began = time.process_time()
        run = sns_models.train(self.model, place_of(self.data), folder, steps=self.steps, **options)
        minutes = (time.process_time() - began) / 60
        watts = np.random.default_rng(0).uniform(100, 3000, 100_000).astype(np.float32)
        return {
            "steps": run.outcome.steps,
            "minutes": minutes,
            "parameters": run.outcome.parameters,
            "times_real_time": len(watts) * run.facts.period / seconds_to_predict(run, watts),
            "evaluation": sns_models.evaluate(run, report=False).model_dump(mode="json"),
        }

    def evaluations(self):
        """Each seed's `PowerEvaluation`, as a dictionary."""
        return [saved["evaluation"] for saved in self.saved()]


class Thresholding(Experiment):
    """The thresholding paper's four runs of a model: a regressor, and a classifier per method."""

    @property
    def name(self):
        return f"thresholding-{self.model}"

    def measure(self, folder, seed, device):
        store = place_of(self.data)
        options = {"config": self.config, "steps": self.steps, "seeds": [seed], "device": device}
        options |= {"preset": PRESETS[self.data], "methods": METHODS, "weights": [0, 1]}
        sweep = sns_models.sweep(self.model, store, folder, **options)
        run = sns_models.load_run(sweep.cells[0].run)
        # The thresholds are fitted to the houses and the dates that the models train on.
        data = run.config.data
        report = sns_fast.compare_thresholds(store, houses=data.houses, fit=data.fractions[0])
        return {
            "steps": run.outcome.steps,
            "windows": run.outcome.examples,
            "cells": [cell.model_dump(mode="json") for cell in sweep.cells],
            "thresholds": report.model_dump(mode="json"),
        }

    def evaluations(self, method, *, classifier):
        """Each seed's `PowerEvaluation` of the classifier or the regressor, as a dictionary."""
        weight = 1 if classifier else 0
        cells = (cell for saved in self.saved() for cell in saved["cells"])
        return [c["scores"] for c in cells if c["method"] == method and c["weight"] == weight]
