"""Train and score the models of household power in docs/results.md, and write their tables.

Each run's scores are kept as a JSON file in the work folder's `scores`, so a second call resumes.
A table holds the runs that have scores, and stays as it is if none has.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np

import sns_fast
import sns_models
from benchmarks.common import DATA
from benchmarks.protocols import WORK, Experiment, place_of
from benchmarks.results import done, spread, write_page

PERIODS = {"refit-day": 8, "ukdale": 60}
REFIT_HOUSES = ",".join(str(number) for number in range(1, 22) if number != 14)
PRESETS = {"refit-day": "refit", "ukdale": "ukdale"}


@dataclass(frozen=True)
class PowerExperiment(Experiment):
    """One model under the preset of its store, by default with the model's own budget."""

    borrows: str = ""
    """Another store to learn from, as `--also` takes it."""

    @property
    def title(self):
        store = self.borrows.partition("=")[0]
        return f"`{self.model}`, also on `{store}`" if store else f"`{self.model}`"

    def path(self, seed):
        model = f"{self.model}-also" if self.borrows else self.model
        return super().path(seed).with_stem(f"{self.data}-{model}-{seed}")

    def measure(self, folder, seed, device):
        store, _, houses = self.borrows.partition("=")
        also = {str(imported(store)): houses.split(",") if houses else []} if store else {}
        options = {"preset": PRESETS[self.data], "also": also, "seed": seed, "device": device}
        options |= {"devices": 1, "overwrite": True}
        data = imported(self.data)
        # One step loads the kernels, and replaces any run that was cut short and would resume.
        sns_models.train(self.model, data, folder, steps=1, **options)
        began = time.process_time()
        run = sns_models.train(self.model, data, folder, steps=self.steps, **options)
        return {
            "minutes": (time.process_time() - began) / 60,
            "parameters": run.outcome.parameters,
            "times_real_time": prediction_speed(run),
            "evaluation": sns_models.evaluate(run, report=False).model_dump(mode="json"),
        }

    def scores(self, part="unseen"):
        """For each seed, each appliance's scores in the unseen houses, or in another group."""
        return [list(saved["evaluation"][part].values()) for saved in self.saved()]


class Thresholding(Experiment):
    """The thresholding paper's four runs of a model: a regressor, and a classifier per method."""

    def path(self, seed):
        return super().path(seed).with_stem(f"thresholding-{self.model}-{seed}")

    def measure(self, folder, seed, device):
        options = {"config": self.config, "steps": self.steps, "seeds": [seed], "device": device}
        options |= {"preset": "ukdale", "methods": ["mp", "vs", "at"], "weights": [0, 1]}
        sweep = sns_models.sweep(self.model, imported(self.data), folder, **options)
        run = sns_models.load_run(sweep.cells[0].run)
        report = sns_fast.compare_thresholds(imported(self.data), houses=[2, 5], fit=0.8)
        return {
            "steps": run.outcome.steps,
            "windows": run.outcome.examples,
            "cells": [cell.model_dump(mode="json") for cell in sweep.cells],
            "thresholds": report.model_dump(mode="json"),
        }


THRESHOLDING = [
    Thresholding("ukdale", "conv", 750, seeds=(0,)),
    Thresholding("ukdale", "gru", 120, seeds=(0,)),
]
REFIT = [
    PowerExperiment("refit-day", "tcn"),
    PowerExperiment("refit-day", "tcn", borrows="ukdale=1,2,5"),
    PowerExperiment("refit-day", "seq2point"),
    PowerExperiment("refit-day", "bert4nilm", steps=3500),
]
UKDALE = [
    PowerExperiment("ukdale", "tcn"),
    PowerExperiment("ukdale", "tcn", borrows=f"refit-day={REFIT_HOUSES}"),
    PowerExperiment("ukdale", "conv"),
]
PROTOCOLS = {"refit": REFIT, "ukdale": UKDALE, "thresholding": THRESHOLDING}


def imported(name):
    """The store of a folder of the test data. One that is already in the work folder is kept."""
    WORK.mkdir(exist_ok=True)
    if not place_of(name).exists():
        sns_fast.import_power(DATA / name, place_of(name), period=PERIODS[name])
    return place_of(name)


def prediction_speed(run):
    """How many times faster than real time `predict` is on 100,000 readings, by CPU time."""
    watts, seconds = np.random.default_rng(0).uniform(100, 3000, 100_000).astype(np.float32), []
    for _ in range(3):
        began = time.process_time()
        sns_models.predict(run, watts, device="cpu")
        seconds.append(time.process_time() - began)
    return len(watts) * run.facts.period / np.median(seconds)


def cells(values, digits):
    return " / ".join(f"{value:.{digits}f}" for value in values)


def score_cells(f1, mae):
    """From arrays of shape (seeds, appliances)."""
    return [
        spread(f1.mean(axis=1).tolist()),
        cells(f1.mean(axis=0), 2),
        spread(mae.mean(axis=1).tolist(), 1),
        cells(mae.mean(axis=0), 1),
    ]


def score_rows(experiments, part="unseen"):
    """A row for each model, then the trivial answers, and what the scores rest on."""
    scores = None
    for experiment in done(experiments):
        scores = experiment.scores(part)
        f1, mae = (np.array([[a[key] for a in seed] for seed in scores]) for key in ("f1", "mae"))
        yield [experiment.title, len(scores), *score_cells(f1, mae)]
    if scores:
        trivial = [appliance["baseline"] for appliance in scores[0]]
        f1, mae = (np.array([[a[key] for a in trivial]]) for key in ("f1", "mae_of_best"))
        yield ["Always on, and the best constant", "", *score_cells(f1, mae)]
        yield ["Activations", "", "", cells((a["activations"] for a in scores[0]), 0), "", ""]


def house_rows():
    """The first model's F1 in each held-out house, with the activations that it rests on."""
    evaluations = [saved["evaluation"] for saved in REFIT[0].saved()]
    for house in evaluations[0]["unseen_houses"] if evaluations else ():
        row = [house]
        for label in evaluations[0]["unseen"]:
            seeds = [evaluation["by_house"][house].get(label) for evaluation in evaluations]
            if seeds[0] is None:
                row.append("no meter")
            elif not seeds[0]["activations"]:
                row.append("not used")
            else:
                row.append(f"{np.mean([s['f1'] for s in seeds]):.2f} ({seeds[0]['activations']})")
        yield row


def cost_rows():
    for experiment in done([*REFIT, *UKDALE]):
        if experiment.borrows:
            continue
        saved = experiment.saved()
        speed = np.mean([run["times_real_time"] for run in saved])
        yield [
            experiment.title,
            f"{PERIODS[experiment.data]} s",
            f"{saved[0]['parameters']:,}",
            f"{np.mean([run['minutes'] for run in saved]):.1f}",
            f"{float(f'{speed:.2g}'):,.0f}",
        ]


_SCORES = ["Model", "Seeds", "Mean F1", "F1", "Mean MAE, W", "MAE, W"]
TABLES = {
    "refit": (_SCORES, lambda: score_rows(REFIT)),
    "refit-houses": (
        ["House", "Dishwasher", "Fridge", "Kettle", "Microwave", "Washing machine"],
        house_rows,
    ),
    "ukdale-unseen": (_SCORES, lambda: score_rows(UKDALE)),
    "ukdale-seen": (_SCORES, lambda: score_rows(UKDALE, "appliances")),
    "power-cost": (
        ["Model", "Period", "Parameters", "Trains, CPU minutes", "Predicts, times real time"],
        cost_rows,
    ),
}


def main(words=()):
    parser = argparse.ArgumentParser("python -m benchmarks.power_results", description=__doc__)
    parser.add_argument(
        "protocols", nargs="*", metavar="PROTOCOL", help=f"{', '.join(PROTOCOLS)}; by default all"
    )
    parser.add_argument("--model", help="run only this model")
    parser.add_argument("--seeds", type=int, help="run only so many seeds of each")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--page-only", action="store_true", help="run nothing, and write the page")
    arguments = parser.parse_args(words)
    if unknown := set(arguments.protocols) - set(PROTOCOLS):
        parser.error(f"no protocol is named {unknown.pop()}")
    chosen = [e for name in arguments.protocols or PROTOCOLS for e in PROTOCOLS[name]]
    for experiment in () if arguments.page_only else chosen:
        if arguments.model in (None, experiment.model):
            for seed in experiment.seeds[: arguments.seeds]:
                experiment.run(seed, arguments.device)
                print(f"{experiment.path(seed).stem}: scored", flush=True)
    write_page(TABLES)


if __name__ == "__main__":
    main(None)
