"""Tables 5 to 10 of the thresholding paper, on our data and beside the paper's figures."""

from functools import partial

from benchmarks.results.cells import budget, done, mean
from benchmarks.results.experiments import THRESHOLDING
from benchmarks.results.households import DIGITS, SEEN, THREE, TRIVIAL, UNSEEN
from benchmarks.results.runs import METHODS

# The paper's figures, each for the dishwasher, the fridge and the washing machine.
TIME_ON = {"mp": "0.77 / 42 / 0.97", "vs": "0.83 / 44 / 1.80", "at": "2.30 / 42 / 4.60"}
INTRINSIC_ERROR = {
    "mp": "3.48 / 4.67 / 3.96",
    "vs": "4.39 / 4.71 / 6.60",
    "at": "26.37 / 4.66 / 7.42",
}
TABLE_6 = {"conv": "11.6 / 27.0 / 18.3", "gru": "8.1 / 28.7 / 15.0"}
TABLE_7 = {
    "mp": {"conv": "0.93 / 0.87 / 0.93", "gru": "0.84 / 0.87 / 0.87"},
    "vs": {"conv": "0.93 / 0.87 / 0.88", "gru": "0.84 / 0.87 / 0.82"},
    "at": {"conv": "0.91 / 0.86 / 0.97", "gru": "0.90 / 0.86 / 0.96"},
}
TABLE_9 = {
    "mp": {"conv": "9.1 / 21.5 / 39.5", "gru": "11.3 / 21.8 / 41.7"},
    "vs": {"conv": "9.3 / 21.0 / 40.7", "gru": "11.6 / 22.2 / 41.9"},
    "at": {"conv": "19.8 / 21.3 / 57.2", "gru": "21.1 / 22.5 / 56.4"},
}
TABLE_10 = {
    "mp": {"conv": "0.89 / 0.77 / 0.93", "gru": "0.90 / 0.74 / 0.91"},
    "vs": {"conv": "0.77 / 0.78 / 0.81", "gru": "0.81 / 0.75 / 0.83"},
    "at": {"conv": "0.09 / 0.76 / 0.46", "gru": "0.27 / 0.72 / 0.65"},
}


def finished():
    return done(THRESHOLDING.values())


def budget_rows():
    for experiment in finished():
        windows = experiment.saved()[0]["windows"]
        yield [f"`{experiment.model}`", *budget(experiment), f"{windows:,}"]


def threshold_rows():
    """No model takes part in these, so any saved run has the same."""
    if not finished():
        return
    appliances = finished()[0].saved()[0]["thresholds"]["appliances"]
    for method in (*METHODS, "auto"):
        fitted = [appliances[name][method] for name in THREE]
        yield [
            f"`{method}`",
            " / ".join(f"{100 * rule['on_share']:.2f}" for rule in fitted),
            TIME_ON.get(method, ""),
            " / ".join(f"{rule['intrinsic_error']:.2f}" for rule in fitted),
            INTRINSIC_ERROR.get(method, ""),
        ]


def score_cells(evaluations, score):
    """The three appliances' means over the seeds, in the seen houses and in the unseen one."""
    for houses in (SEEN, UNSEEN):
        seeds = ([e[houses][name][score] for e in evaluations] for name in THREE)
        yield " / ".join(mean(values, DIGITS[score]) for values in seeds)


def trivial_row(score):
    """The answer that needs no model, against the status of the method `at`."""
    evaluation = finished()[0].evaluations("at", classifier=True)[0]
    title, key = TRIVIAL[score]
    row = [f"{title}, `at`" if score == "f1" else title]
    for houses in (SEEN, UNSEEN):
        values = (evaluation[houses][name]["baseline"][key] for name in THREE)
        row.append(" / ".join(f"{value:.{DIGITS[score]}f}" for value in values))
    return [*row, ""]


def regression_rows():
    """A regressor's error in watts is the same under every method."""
    for experiment in finished():
        cells = score_cells(experiment.evaluations("at", classifier=False), "mae")
        yield [f"`{experiment.model}`", *cells, TABLE_6[experiment.model]]
    if finished():
        yield trivial_row("mae")


def method_rows(published, score, *, classifier):
    for method in METHODS:
        for experiment in finished():
            cells = score_cells(experiment.evaluations(method, classifier=classifier), score)
            title = f"`{experiment.model}`, `{method}`"
            yield [title, *cells, published[method][experiment.model]]
    if finished():
        yield trivial_row(score)


_COLUMNS = ["Seen houses", "Unseen house", "The paper"]
_BY_METHOD = ["Model and method", *_COLUMNS]
TABLES = {
    "thresholding-budget": (["Model", "Steps", "Seeds", "Windows trained on"], budget_rows),
    "table-5": (
        ["Method", "Time ON, %", "The paper", "Intrinsic error, W", "The paper"],
        threshold_rows,
    ),
    "table-6": (["Model", *_COLUMNS], regression_rows),
    "table-7": (_BY_METHOD, partial(method_rows, TABLE_7, "f1", classifier=True)),
    "table-9": (_BY_METHOD, partial(method_rows, TABLE_9, "mae", classifier=True)),
    "table-10": (_BY_METHOD, partial(method_rows, TABLE_10, "f1", classifier=False)),
}
