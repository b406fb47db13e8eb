"""Train and score every model, and write the tables of docs/results.md.

It takes about an hour and a half on two cores, with one run on each. Run it again to resume.
"""

import os
import re
import statistics
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.common import ROOT, table
from benchmarks.protocols import (
    SEEDS,
    Experiment,
    looped_and_recorded,
    prediction_speed,
    store,
)

PAGE = ROOT / "docs" / "results.md"
FRESH = {"data": {"fresh": True}}
VARIED = {"data": {"fresh": True, "variety": "auto"}}
UKDALE = {"preset": "ukdale"}

WAVEFORMS = {
    "**Unseen devices**, `paper` mixtures": [
        Experiment("unseen-paper", "harmonic", 3),
        Experiment("unseen-paper", "cold-small", 3, VARIED),
    ],
    "**Unseen devices**, `default` mixtures": [Experiment("unseen-default", "harmonic", 3)],
    "Seen devices, `paper` mixtures": [
        Experiment("paper", "harmonic", 10),
        Experiment("paper", "cold-small", 10, FRESH),
    ],
    "Seen devices, `default` mixtures": [Experiment("default", "harmonic", 10)],
}
POWER = [Experiment("ukdale", model, config=UKDALE) for model in ("tcn", "conv")]
LOOPING = [Experiment("looped", model, 0.4, FRESH) for model in ("harmonic", "cold-small")]

SMALL = {
    ("11 labels, w up to 3", 0.924): Experiment("11-labels", "cold-small", 2),
    ("5 labels, w up to 4", 0.946): Experiment("5-labels", "cold-small", 2),
}


def spread(values, digits=3):
    """The mean and the standard deviation over seeds."""
    values = list(values)
    if None in values:
        return ""
    return f"{statistics.mean(values):.{digits}f} ± {statistics.stdev(values):.{digits}f}"


def scores_of(experiment):
    return [experiment.measure(seed)[1] for seed in SEEDS]


def waveform_rows():
    for protocol, experiments in WAVEFORMS.items():
        for experiment in experiments:
            scores = scores_of(experiment)
            plain = experiment.data.endswith("paper")
            yield [
                protocol,
                f"`{experiment.model}`",
                experiment.minutes,
                spread(s.f1 for s in scores),
                "" if plain else spread(s.steady.f1 for s in scores),
                spread(s.macro_f1 for s in scores),
                f"{scores[0].baseline_f1:.3f}",
                (
                    scores[0].mae
                    and f"{spread((s.mae for s in scores), 1)} ({scores[0].mae_of_zero:.0f})"
                )
                or "",
                f"{scores[0].devices_seen} of {scores[0].devices}",
            ]


def steady_rows():
    for name, (experiment, *_) in WAVEFORMS.items():
        if experiment.data.endswith("default"):
            scores = scores_of(experiment)
            means = [np.mean([s.by_w[w].steady_f1 for s in scores]) for w in scores[0].by_w]
            yield [name.split(",")[0], *(f"{m:.2f}" for m in means), *[""] * (10 - len(means))]


def power_rows():
    for title, part in (("**Unseen** house 1", "unseen"), ("Seen houses 2 and 5", "appliances")):
        for experiment in POWER:
            scores = [list(getattr(s, part).values()) for s in scores_of(experiment)]
            f1, mae = (
                np.array([[getattr(a, k) for a in s] for s in scores]) for k in ("f1", "mae")
            )
            yield [
                title,
                f"`{experiment.model}`",
                spread(f1.mean(axis=1).tolist()),
                " / ".join(f"{value:.2f}" for value in f1.mean(axis=0)),
                spread(mae.mean(axis=1).tolist(), 1),
                " / ".join(f"{value:.1f}" for value in mae.mean(axis=0)),
                " / ".join(str(appliance.activations) for appliance in scores[0]),
            ]


def looping_rows():
    for experiment in LOOPING:
        looped, recorded = zip(
            *(looped_and_recorded(experiment.train(s)) for s in SEEDS), strict=True
        )
        yield [f"`{experiment.model}`", spread(looped), spread(recorded)]


def small_rows():
    for (name, published), experiment in SMALL.items():
        s = experiment.measure(0)[1]
        scores = (f"{score:.3f}" for score in (s.f1, s.macro_f1, s.baseline_f1))
        yield [name, *scores, f"{s.devices_seen} of {s.devices}", published]


def cost_rows():
    for experiment in [*WAVEFORMS["Seen devices, `paper` mixtures"], *POWER]:
        runs = [experiment.train(seed) for seed in SEEDS]
        yield [
            f"`{experiment.model}`",
            f"{runs[0].outcome.parameters:,}",
            f"{np.mean([run.outcome.seconds for run in runs]) / 60:.1f}",
            f"{np.mean([run.outcome.examples for run in runs]):,.0f}",
            f"{float(f'{prediction_speed(runs[0]):.2g}'):,.0f}",
        ]


TABLES = {
    "waveforms": (
        [
            "Protocol",
            "Model",
            "Minutes",
            "F1",
            "F1 if all steady",
            "Macro F1",
            "Everything on",
            "MAE, W (of 0 W)",
            "Test devices seen",
        ],
        waveform_rows,
    ),
    "steady": (["w", *range(1, 11)], steady_rows),
    "power": (
        ["Protocol", "Model", "Mean F1", "F1", "Mean MAE, W", "MAE, W", "Activations"],
        power_rows,
    ),
    "small": (
        ["Data", "F1", "Macro F1", "Everything on", "Test devices seen", "The paper, on its data"],
        small_rows,
    ),
    "looping": (["Model", "F1, looped", "F1, as recorded"], looping_rows),
    "cost": (
        ["Model", "Parameters", "Minutes", "Windows trained on", "Predicts, times real time"],
        cost_rows,
    ),
}


def measure(experiment, seed):
    experiment.measure(seed)


def main():
    experiments = [*(e for group in WAVEFORMS.values() for e in group), *POWER, *LOOPING]
    jobs = [(experiment, seed) for experiment in experiments for seed in SEEDS]
    jobs += [(experiment, 0) for experiment in SMALL.values()]
    for data in dict.fromkeys(experiment.data for experiment, _ in jobs):
        store(data)
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        list(pool.map(measure, *zip(*jobs, strict=True)))
    page = PAGE.read_text("utf-8")
    for name, (columns, rows) in TABLES.items():
        print(text := table(columns, rows()), end="\n\n")
        page = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", rf"\g<1>{text}\n", page)
    PAGE.write_text(page, "utf-8")
