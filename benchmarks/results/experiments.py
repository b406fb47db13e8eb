"""Every experiment of docs/results.md with its budget in steps, grouped into protocols."""

from benchmarks.protocols import Experiment
from benchmarks.results.runs import Cost, Folds, Looping, OnHouses, Residuals, Thresholding

FRESH = {"data": {"fresh": True}}
VARIED = {"data": {"fresh": True, "variety": "auto"}}
TWO_MINUTES = {"harmonic": 1000, "cold-small": 1500}  # steps, on two cores with no bfloat16
REFIT_HOUSES = ",".join(str(number) for number in range(1, 22) if number != 14)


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
RESIDUALS = Residuals("pairs", "", also_on=("larger",), seeds=(0,))

UNSEEN_PAPER = [
    Experiment("unseen-paper", "harmonic", 2700),
    Experiment("unseen-paper", "cold-small", 2700, VARIED),
]
UNSEEN = Experiment("first-split-default", "harmonic", 1000, also_on=("first-release-default",))
FOLDS_PAPER = [
    Folds("unseen-paper", "harmonic", 500, seeds=(0,)),
    Folds("unseen-paper", "cold-small", 600, VARIED, seeds=(0,)),
]
FOLDS_DEFAULT = Folds("unseen-default", "harmonic", 500, seeds=(0,))
SEEN_PAPER = [
    Experiment("paper", "harmonic", 6000),
    Experiment("paper", "cold-small", 10_000, FRESH),
]
SEEN = Experiment("default", "harmonic", 3000, also_on=("default-plain",))
LOOPING = [Looping("looped", "harmonic", 360, FRESH), Looping("looped", "cold-small", 880, FRESH)]
# By the title of each experiment and the F1 that the COLD paper gives for it.
SMALL = {
    ("11 labels, w up to 3", 0.924): Experiment("11-labels", "cold-small", 2000, seeds=(0,)),
    ("5 labels, w up to 4", 0.946): Experiment("5-labels", "cold-small", 2000, seeds=(0,)),
}
COST = [Cost(e.data, e.model, config=e.config, seeds=(0,)) for e in SEEN_PAPER]

REFIT = [
    OnHouses("refit-day", "tcn"),
    OnHouses("refit-day", "tcn", borrows="ukdale=1,2,5"),
    OnHouses("refit-day", "seq2point"),
    OnHouses("refit-day", "bert4nilm", steps=3500),
]
UKDALE = [
    OnHouses("ukdale", "tcn"),
    OnHouses("ukdale", "tcn", borrows=f"refit-day={REFIT_HOUSES}"),
]
# Each model takes about ten CPU-minutes for its four runs.
THRESHOLDING = {
    "conv": Thresholding("ukdale", "conv", 750, seeds=(0,)),
    "gru": Thresholding("ukdale", "gru", 120, seeds=(0,)),
}

PROTOCOLS = {
    "measured": [experiment for name, experiment in MEASURED if "only" not in name],
    "residuals": [RESIDUALS],
    "halves": [experiment for name, experiment in MEASURED if "only" in name],
    "folds": [*FOLDS_PAPER, FOLDS_DEFAULT],
    "unseen": [*UNSEEN_PAPER, UNSEEN],
    "seen-paper": SEEN_PAPER,
    "seen-default": [SEEN],
    "looping": LOOPING,
    "small": list(SMALL.values()),
    "cost": COST,
    "refit": REFIT,
    "ukdale": UKDALE,
    "thresholding": list(THRESHOLDING.values()),
}
