"""The tables of synthetic mixtures, of unseen and of seen devices."""

from functools import partial

from benchmarks.results.cells import budget, done, mean, spread
from benchmarks.results.experiments import (
    FOLDS_DEFAULT,
    FOLDS_PAPER,
    LOOPING,
    SEEN,
    SEEN_PAPER,
    SMALL,
    UNSEEN,
    UNSEEN_PAPER,
)

TITLES = {
    "paper": "`paper`",
    "unseen-paper": "`paper`",
    "default": "`default`",
    "unseen-default": "`default`",
    "first-split-default": "`default`",
    "default-plain": "Plain",
    "first-release-default": "Plain and uncorrected",
}
LARGEST_W = 10


def score_rows(experiments):
    """A row for each experiment and each store that it was scored on."""
    for experiment in done(experiments):
        for data in experiment.stores:
            scores = experiment.scores(data)
            # The paper's mixtures have no sustained loads, so their steady F1 would say little.
            steady = "" if data.endswith("paper") else spread(s.steady.f1 for s in scores)
            yield [
                TITLES[data],
                f"`{experiment.model}`",
                *budget(experiment),
                spread(s.f1 for s in scores),
                steady,
                spread(s.macro_f1 for s in scores),
                mean(s.baseline_f1 for s in scores),
                *error_cells(scores),
            ]


def error_cells(scores):
    if scores[0].mae is None:
        return ["", ""]
    return [spread((s.mae for s in scores), 1), mean((s.mae_of_zero for s in scores), 0)]


def steady_rows():
    for name, experiment in (("Unseen", UNSEEN), ("Seen", SEEN)):
        if scores := experiment.scores():
            cells = {int(w): mean((s.by_w[w].steady_f1 for s in scores), 2) for w in scores[0].by_w}
            yield [name, *(cells.get(w, "") for w in range(1, LARGEST_W + 1))]


def looping_rows():
    for experiment in done(LOOPING):
        saved = experiment.saved()
        cells = (spread(scores[key] for scores in saved) for key in ("looped", "recorded"))
        yield [f"`{experiment.model}`", *budget(experiment), *cells]


def small_rows():
    for (name, published), experiment in SMALL.items():
        if scores := experiment.scores():
            yield [
                name,
                *budget(experiment),
                spread(s.f1 for s in scores),
                spread(s.macro_f1 for s in scores),
                mean(s.baseline_f1 for s in scores),
                f"{scores[0].devices_seen} of {scores[0].devices}",
                published,
            ]


_BUDGET = ["Steps", "Seeds"]
_COLUMNS = ["Mixtures", "Model", *_BUDGET, "F1", "Steady F1", "Macro F1", "Everything on"]
_COLUMNS += ["MAE, W", "MAE of 0 W"]
TABLES = {
    "folds": (_COLUMNS, partial(score_rows, [*FOLDS_PAPER, FOLDS_DEFAULT])),
    "unseen": (_COLUMNS, partial(score_rows, [*UNSEEN_PAPER, UNSEEN])),
    "seen": (_COLUMNS, partial(score_rows, [*SEEN_PAPER, SEEN])),
    "steady": (["Devices", "w = 1", *range(2, LARGEST_W + 1)], steady_rows),
    "looping": (["Model", *_BUDGET, "F1, sustained", "F1, as recorded"], looping_rows),
    "small": (
        [
            "Data",
            *_BUDGET,
            "F1",
            "Macro F1",
            "Everything on",
            "Test devices seen",
            "The paper's F1",
        ],
        small_rows,
    ),
}
