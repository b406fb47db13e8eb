"""The tables of household power: REFIT and UK-DALE."""

import statistics
from functools import partial

from benchmarks.results.cells import budget, done, mean, spread
from benchmarks.results.experiments import REFIT, THRESHOLDING, UKDALE

THREE = ["dishwasher", "fridge", "washing_machine"]
FIVE = ["dishwasher", "fridge", "kettle", "microwave", "washing_machine"]
# The keys of a `PowerEvaluation` that hold the scores in the seen and in the unseen houses.
SEEN, UNSEEN = "appliances", "unseen"
DIGITS = {"f1": 2, "mae": 1}
# For each score, the title and the key of its trivial answer.
TRIVIAL = {"f1": ("Always on", "f1"), "mae": ("The best constant", "mae_of_best")}


def models_of(experiments):
    """For each experiment that has been run: its title, its budget, and each seed's evaluation."""
    for experiment in done(experiments):
        title = f"`{experiment.model}`"
        if experiment.borrows:
            title += f", also trained on `{experiment.borrowed_store}`"
        yield title, budget(experiment), experiment.evaluations()


def refit_models():
    return models_of(REFIT)


def ukdale_models():
    """`conv` comes from the thresholding paper's runs. Under `at`, they have the same truth."""
    yield from models_of(UKDALE)
    conv = THRESHOLDING["conv"]
    if conv.files():
        yield "`conv` as a classifier", budget(conv), conv.evaluations("at", classifier=True)
        yield "`conv` as a regressor", budget(conv), conv.evaluations("at", classifier=False)


def score_rows(models, appliances, houses, score):
    """A row for each model, then the trivial answer, and under F1 the activations."""
    truth = None
    for title, steps_and_seeds, evaluations in models():
        seeds = [[e[houses][name][score] for name in appliances] for e in evaluations]
        yield [title, *steps_and_seeds, *score_cells(seeds, score)]
        truth = [evaluations[0][houses][name] for name in appliances]
    if truth:
        title, key = TRIVIAL[score]
        yield [title, "", "", *score_cells([[a["baseline"][key] for a in truth]], score)]
        if score == "f1":
            yield ["Activations", "", "", "", *(a["activations"] for a in truth)]


def score_cells(seeds, score):
    """The mean over the appliances, and then each appliance, from each seed's scores."""
    overall = spread(map(statistics.mean, seeds), 3 if score == "f1" else 1)
    return [overall, *(mean(values, DIGITS[score]) for values in zip(*seeds, strict=True))]


def house_rows():
    """The first model's F1 in each held-out house, with the activations that it rests on."""
    evaluations = REFIT[0].evaluations()
    if not evaluations:
        return
    for house in evaluations[0]["unseen_houses"]:
        row = [house.removeprefix("house_")]
        for label in FIVE:
            seeds = [evaluation["by_house"][house].get(label) for evaluation in evaluations]
            if seeds[0] is None:
                row.append("no meter")
            elif seeds[0]["activations"] == 0:
                row.append("not used")
            else:
                row.append(f"{mean((s['f1'] for s in seeds), 2)} ({seeds[0]['activations']})")
        yield row


def headings(appliances):
    return [name.replace("_", " ").capitalize() for name in appliances]


def score_tables(name, models, appliances, houses):
    """A table of F1 and a table of MAE."""
    return {
        f"{name}-{score}": (
            ["Model", "Steps", "Seeds", title, *headings(appliances)],
            partial(score_rows, models, appliances, houses, score),
        )
        for score, title in (("f1", "Mean F1"), ("mae", "Mean MAE, W"))
    }


TABLES = {
    **score_tables("refit", refit_models, FIVE, UNSEEN),
    "refit-houses": (["House", *headings(FIVE)], house_rows),
    **score_tables("ukdale-unseen", ukdale_models, THREE, UNSEEN),
    **score_tables("ukdale-seen", ukdale_models, THREE, SEEN),
}
