"""The public functions that are no command, with their kernels loaded, on both sizes of input."""

import numpy as np

import sns_fast
import sns_models
from benchmarks.common import Row, race, real_library, scratch
from benchmarks.inputs import SIZES


def calls(size, folder):
    size.write(folder)
    library, store = sns_fast.normalize(folder / "source"), folder / "store"
    sns_fast.generate(store, library, examples=size.examples, recipes_only=True)
    sns_models.train("harmonic", store, folder / "run", steps=1)
    train = sns_fast.open_dataset(store)["train"]
    batch = np.random.default_rng(0).integers(len(train), size=64)
    watts = sns_fast.open_households(folder / "simulated")["house_1"].power["washing_machine"]
    rule = sns_fast.Rule(20, 180, 1800)
    status = sns_fast.status_of(watts, rule, period=60)

    def first_batch():
        return sns_models.Mixtures(store, fresh=True, variety=1).batch(batch)

    return {
        "`plan`, and all its recipes": lambda: [
            split.recipes() for split in sns_fast.plan(library, examples=size.examples).values()
        ],
        "`open_dataset`, with its library": lambda: sns_fast.open_dataset(store),
        "64 examples of a `Split`, rendered": lambda: train[batch],
        "Their `timelines`": lambda: train.timelines(batch),
        "One's `loads`": lambda: train.loads(7),
        "`Mixtures` with `variety`, to its first batch": first_batch,
        "An `EpochSampler`'s epoch": lambda: list(sns_models.EpochSampler(len(train))),
        "`load_run`": lambda: sns_models.load_run(folder / "run"),
        "`open_households`, and all houses": lambda: dict(
            sns_fast.open_households(folder / "simulated")
        ),
        "`two_means` of one appliance": lambda: sns_fast.two_means(watts),
        "Its `fit_auto`": lambda: sns_fast.fit_auto(watts),
        "Its `status_of`": lambda: sns_fast.status_of(watts, rule, period=60),
        "Its `levels_of`": lambda: sns_fast.levels_of(watts, status),
    }


def rows():
    with scratch() as folder:
        small, large = (race(calls(size, folder / name), 3) for name, size in SIZES.items())
    for name in small:
        yield Row(name, "; ".join(f"{float(f'{1e3 * t[name]:.2g}'):,g} ms" for t in (small, large)))
    planning = {"": lambda: [split.recipes() for split in paper().values()]}
    yield Row("`plan`, and all recipes of the `paper` preset", f"{race(planning)['']:.2f} s")


def paper():
    return sns_fast.plan(real_library(), preset="paper")
