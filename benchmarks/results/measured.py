"""The tables of mixtures that were measured, and not added up."""

import statistics

from benchmarks.results.cells import budget, spread
from benchmarks.results.experiments import MEASURED, RESIDUALS


def score_rows():
    baselines = None
    for name, experiment in MEASURED:
        if not experiment.files():
            continue
        sets = [experiment.scores(data) for data in ("pairs", "larger", experiment.data)]
        cells = (spread(s.f1 for s in scores) for scores in sets)
        yield [f"`{experiment.model}`", name, *budget(experiment), *cells]
        baselines = [f"{scores[0].baseline_f1:.3f}" for scores in sets]
    if baselines:
        yield ["Everything on", "", "", "", *baselines]


def label_rows():
    _, experiment = MEASURED[0]
    pairs, larger = experiment.scores("pairs"), experiment.scores("larger")
    if not pairs:
        return
    for label, score in sorted(pairs[0].labels.items(), key=lambda item: item[1].rms):
        cells = (spread((s.labels[label].f1 for s in scores), 2) for scores in (pairs, larger))
        yield [label.replace("_", " "), f"{score.rms:.2f}", *cells]


def residual_rows():
    for saved in RESIDUALS.saved():
        for data in RESIDUALS.stores:
            for title, has_laptop in (("with the laptop", True), ("without it", False)):
                recorded, corrected = (
                    [m for m in saved[key][data] if ("laptop" in m["labels"]) == has_laptop]
                    for key in ("recorded", "corrected")
                )
                yield [f"`{data}` {title}", residual_cell(recorded), residual_cell(corrected)]


def residual_cell(mixtures):
    milliamperes = statistics.median(1000 * mixture["residual"] for mixture in mixtures)
    shares = [mixture["residual"] / mixture["current"] for mixture in mixtures]
    return f"{milliamperes:.0f} mA or {statistics.median(shares):.1%}, at worst {max(shares):.0%}"


_SCORES = ["F1 on `pairs`", "F1 on `larger`"]
TABLES = {
    "measured": (
        ["Model", "Training data", "Steps", "Seeds", *_SCORES, "F1 on synthetic mixtures"],
        score_rows,
    ),
    "labels": (["Appliance", "RMS current, A", *_SCORES], label_rows),
    "residuals": (["Mixtures", "As recorded", "Corrected"], residual_rows),
}
