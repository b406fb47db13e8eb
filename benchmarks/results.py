"""Train and score the waveform models of docs/results.md, and write its tables.

Each run's scores are kept as a JSON file in the work folder's `scores`, so a second call resumes,
and scores from another machine can be copied in. A table holds the runs that have scores, and stays
as it is if none has.
"""

import argparse
import os
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.common import ROOT, table
from benchmarks.protocols import Cost, Experiment, Folds, Looping, pack, prepare, residuals

PAGE = ROOT / "docs" / "results.md"
FRESH = {"data": {"fresh": True}}
VARIED = {"data": {"fresh": True, "variety": "auto"}}
TWO_MINUTES = {"harmonic": 1000, "cold-small": 1500}  # steps, on two cores with no bfloat16


def on_measured(data, model):
    return Experiment(data, model, TWO_MINUTES[model], also_on=("pairs", "larger"))


MEASURED = [
    ("**Defaults**", on_measured("singles", "harmonic")),
    ("Corrected only", on_measured("singles-corrected", "harmonic")),
    ("Varied only", on_measured("singles-varied", "harmonic")),
    ("Neither", on_measured("singles-plain", "harmonic")),
    ("**Defaults**", on_measured("singles", "cold-small")),
    ("Neither", on_measured("singles-plain", "cold-small")),
]
UNSEEN_PAPER = [
    Experiment("unseen-paper", "harmonic", 1000),
    Experiment("unseen-paper", "cold-small", 2000, VARIED),
]
UNSEEN = Experiment("first-split-default", "harmonic", 1000, also_on=("first-release-default",))
FOLDS_PAPER = [
    Folds("unseen-paper", "harmonic", 500, seeds=(0,)),
    Folds("unseen-paper", "cold-small", 1000, VARIED, seeds=(0,)),
]
FOLDS_DEFAULT = Folds("unseen-default", "harmonic", 500, seeds=(0,))
SEEN_PAPER = [
    Experiment("paper", "harmonic", 6000),
    Experiment("paper", "cold-small", 10_000, FRESH),
]
SEEN = Experiment("default", "harmonic", 3000, also_on=("default-plain",))
LOOPING = [Looping("looped", "harmonic", 360, FRESH), Looping("looped", "cold-small", 880, FRESH)]
SMALL = {
    ("11 labels, w up to 3", 0.924): Experiment("11-labels", "cold-small", 4400, seeds=(0,)),
    ("5 labels, w up to 4", 0.946): Experiment("5-labels", "cold-small", 4400, seeds=(0,)),
}
COST = [Cost(e.data, e.model, config=e.config, seeds=(0,)) for e in SEEN_PAPER]

PROTOCOLS = {
    "measured": [experiment for name, experiment in MEASURED if "only" not in name],
    "halves": [experiment for name, experiment in MEASURED if "only" in name],
    "folds": [*FOLDS_PAPER, FOLDS_DEFAULT],
    "unseen": [*UNSEEN_PAPER, UNSEEN],
    "seen-paper": SEEN_PAPER,
    "seen-default": [SEEN],
    "looping": LOOPING,
    "small": list(SMALL.values()),
    "cost": COST,
}


def spread(values, digits=3):
    """The mean and the standard deviation over seeds."""
    values = list(values)
    if None in values:
        return ""
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    return f"{statistics.mean(values):.{digits}f} ± {statistics.stdev(values):.{digits}f}"


def done(experiments):
    return [experiment for experiment in experiments if experiment.saved()]


def measured_rows():
    baselines = None
    for name, experiment in MEASURED:
        if not experiment.saved():
            continue
        sets = [experiment.scores(data) for data in ("pairs", "larger", experiment.data)]
        yield [f"`{experiment.model}`", name, *(spread(s.f1 for s in scores) for scores in sets)]
        baselines = [f"{scores[0].baseline_f1:.3f}" for scores in sets]
    if baselines:
        yield ["Saying that everything is on", "", *baselines]


def label_rows():
    experiment = MEASURED[0][1]
    pairs, larger = experiment.scores("pairs"), experiment.scores("larger")
    if not pairs:
        return
    for label, score in sorted(pairs[0].labels.items(), key=lambda item: item[1].rms):
        cells = (spread((s.labels[label].f1 for s in scores), 2) for scores in (pairs, larger))
        yield [label.replace("_", " "), f"{score.rms:.2f}", *cells]


def residual_rows():
    for data in ("pairs", "larger"):
        both = [list(residuals(data, corrected=corrected)) for corrected in (False, True)]
        for title, laptop in (("with the laptop", True), ("without it", False)):
            row = [f"`{data}` {title}"]
            for mixtures in both:
                chosen = [m for m in mixtures if ("laptop" in m[0]) == laptop]
                shares = [residual.std() / measured.std() for _, measured, residual in chosen]
                milliamperes = np.median([1000 * residual.std() for _, _, residual in chosen])
                row.append(f"{milliamperes:.0f} mA; {np.median(shares):.1%}; {max(shares):.0%}")
            yield row


def fold_rows():
    for experiment in done([*FOLDS_PAPER, FOLDS_DEFAULT]):
        preset = experiment.data.removeprefix("unseen-")
        yield waveform_row(f"`{preset}`", experiment, experiment.data)


def split_rows():
    protocols = [
        *(("Unseen devices, `paper`", e, e.data) for e in UNSEEN_PAPER),
        ("Unseen devices, `default`", UNSEEN, UNSEEN.data),
        ("The same runs, on the first release's `default`", UNSEEN, *UNSEEN.also_on),
        *(("Seen devices, `paper`", e, e.data) for e in SEEN_PAPER),
        ("Seen devices, `default`", SEEN, SEEN.data),
        ("The same runs, on the recorded grids", SEEN, *SEEN.also_on),
    ]
    for mixtures, experiment, data in protocols:
        if experiment.saved():
            yield waveform_row(mixtures, experiment, data)


def waveform_row(mixtures, experiment, data):
    scores = experiment.scores(data)
    error = spread((s.mae for s in scores), 1)
    return [
        mixtures,
        f"`{experiment.model}`",
        f"{experiment.steps:,}",
        len(scores),
        spread(s.f1 for s in scores),
        "" if data.endswith("paper") else spread(s.steady.f1 for s in scores),
        spread(s.macro_f1 for s in scores),
        f"{statistics.mean(s.baseline_f1 for s in scores):.3f}",
        f"{error} ({statistics.mean(s.mae_of_zero for s in scores):.0f})" if error else "",
    ]


def steady_rows():
    for name, experiment in (("Unseen devices", UNSEEN), ("Seen devices", SEEN)):
        if not (scores := experiment.scores()):
            continue
        means = [np.mean([s.by_w[w].steady_f1 for s in scores]) for w in scores[0].by_w]
        yield [name, *(f"{m:.2f}" for m in means), *[""] * (10 - len(means))]


def looping_rows():
    for experiment in done(LOOPING):
        saved = experiment.saved()
        cells = (spread(scores[key] for scores in saved) for key in ("looped", "recorded"))
        yield [f"`{experiment.model}`", *cells]


def small_rows():
    for (name, published), experiment in SMALL.items():
        for s in experiment.scores():
            scores = (f"{score:.3f}" for score in (s.f1, s.macro_f1, s.baseline_f1))
            yield [name, *scores, f"{s.devices_seen} of {s.devices}", published]


def cost_rows():
    for experiment in done(COST):
        (cost,) = experiment.saved()
        speeds = (float(f"{cost[key]:.2g}") for key in ("windows_to_a_second", "times_real_time"))
        yield [f"`{experiment.model}`", f"{cost['parameters']:,}", *(f"{s:,.0f}" for s in speeds)]


WAVEFORM_COLUMNS = [
    "Mixtures",
    "Model",
    "Steps",
    "Runs",
    "F1",
    "F1 if all steady",
    "Macro F1",
    "Everything on",
    "MAE, W (of 0 W)",
]
TABLES = {
    "measured": (
        ["Model", "Training data", "`pairs`", "`larger`", "Our test split"],
        measured_rows,
    ),
    "labels": (["Appliance", "A RMS", "F1 in `pairs`", "F1 in `larger`"], label_rows),
    "residuals": (["Mixtures", "As recorded", "Corrected"], residual_rows),
    "folds": (WAVEFORM_COLUMNS, fold_rows),
    "splits": (WAVEFORM_COLUMNS, split_rows),
    "steady": (["w", *range(1, 11)], steady_rows),
    "small": (
        ["Data", "F1", "Macro F1", "Everything on", "Test devices seen", "The paper, on its data"],
        small_rows,
    ),
    "looping": (["Model", "F1, looped", "F1, as recorded"], looping_rows),
    "cost": (
        ["Model", "Parameters", "Trains, windows a second", "Predicts, times real time"],
        cost_rows,
    ),
}


def run_all(experiments, seeds, device, processes):
    """Do the runs that have no scores yet, the longest first."""
    jobs = [(e, seed) for e in experiments for seed in e.seeds[:seeds]]
    jobs = [(e, seed) for e, seed in jobs if not e.path(seed).exists()]
    jobs.sort(key=lambda job: -(job[0].steps or 0))
    for data in dict.fromkeys(data for e, _ in jobs for data in (e.data, *e.also_on)):
        prepare(data)
    began, failures = time.perf_counter(), []
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        names = {pool.submit(e.run, seed, device): e.path(seed).stem for e, seed in jobs}
        for future in as_completed(names):
            seconds, failure = time.perf_counter() - began, future.exception()
            print(f"{seconds:5.0f} s  {names[future]}: {failure or 'scored'}", flush=True)
            if failure:
                failures.append(failure)
    if failures:
        raise failures[0]


def write_page(tables):
    page = PAGE.read_text("utf-8")
    for name, (columns, rows) in tables.items():
        if lines := list(rows()):
            print(text := table(columns, lines), end="\n\n")
            page = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", rf"\g<1>{text}\n", page)
    PAGE.write_text(page, "utf-8")


def main(words=()):
    parser = argparse.ArgumentParser("python -m benchmarks.results", description=__doc__)
    parser.add_argument(
        "protocols", nargs="*", metavar="PROTOCOL", help=f"{', '.join(PROTOCOLS)}; by default all"
    )
    parser.add_argument("--model", help="run only this model")
    parser.add_argument("--seeds", type=int, help="run only so many seeds of each")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="runs at once")
    parser.add_argument("--page-only", action="store_true", help="run nothing, and write the page")
    parser.add_argument(
        "--pack",
        type=Path,
        metavar="FOLDER",
        help="only write a small folder that serves as SNS_FAST_TEST_DATA for waveforms",
    )
    arguments = parser.parse_args(words)
    if unknown := set(arguments.protocols) - set(PROTOCOLS):
        parser.error(f"no protocol is named {unknown.pop()}")
    if arguments.pack:
        pack(arguments.pack)
        return
    if not arguments.page_only:
        chosen = [e for name in arguments.protocols or PROTOCOLS for e in PROTOCOLS[name]]
        chosen = [e for e in chosen if arguments.model in (None, e.model)]
        run_all(chosen, arguments.seeds, arguments.device, arguments.processes)
    write_page(TABLES)


if __name__ == "__main__":
    main(None)
