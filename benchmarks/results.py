"""The scores of docs/models.md: a quarter of an hour on two cores."""

from pathlib import Path

import sns_fast
import sns_models
from benchmarks.common import real_library, scratch, show

CONFIGS = Path(__file__).parents[1] / "configs"
EXPERIMENTS = {
    "21 labels, w up to 10": ({"preset": "paper"}, 10),
    "11 labels, w up to 3": (CONFIGS / "11-nearest-labels.toml", 2),
    "5 labels, w up to 4": (CONFIGS / "5-labels.toml", 2),
}


def run(name, config, minutes):
    with scratch() as folder:
        sns_fast.generate(folder / "store", real_library(), config=config)
        trained = sns_models.train("cold-small", folder / "store", folder / "run", minutes=minutes)
        result = sns_models.evaluate(trained, report=False)
    return [
        name,
        f"{trained.outcome.seconds / 60:.1f}",
        *(f"{score:.3f}" for score in (result.f1, result.macro_f1, result.baseline_f1)),
        f"{result.devices_seen} of {result.devices}",
    ]


def main():
    show(
        "`cold-small` on the test split, seed 0",
        ["Data", "Minutes", "Weighted mean F1", "Macro F1", "Everything on", "Test devices seen"],
        (run(name, *experiment) for name, experiment in EXPERIMENTS.items()),
    )
