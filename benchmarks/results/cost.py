"""The tables of the time that each model takes to train and to predict."""

import statistics

from benchmarks.common import rounded
from benchmarks.protocols import PERIODS
from benchmarks.results.cells import budget, done, mean
from benchmarks.results.experiments import COST, REFIT, UKDALE


def waveform_rows():
    for experiment in done(COST):
        (cost,) = experiment.saved()
        yield [
            f"`{experiment.model}`",
            f"{cost['parameters']:,}",
            rounded(cost["windows_to_a_second"]),
            rounded(cost["times_real_time"]),
        ]


def power_rows():
    for experiment in done([*REFIT, *UKDALE]):
        if experiment.borrows:
            continue
        saved = experiment.saved()
        yield [
            f"`{experiment.model}`",
            f"{PERIODS[experiment.data]} s",
            f"{saved[0]['parameters']:,}",
            *budget(experiment),
            mean((run["minutes"] for run in saved), 1),
            rounded(statistics.mean(run["times_real_time"] for run in saved)),
        ]


_PREDICTING = "Predicting, times real time"
TABLES = {
    "cost": (["Model", "Parameters", "Training, examples a second", _PREDICTING], waveform_rows),
    "power-cost": (
        ["Model", "Period", "Parameters", "Steps", "Seeds", "Training, minutes", _PREDICTING],
        power_rows,
    ),
}
