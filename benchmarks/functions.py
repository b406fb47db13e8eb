"""The public functions that are no command, on a small input and a large one."""

from functools import partial

import numpy as np
import soundfile

import sns_fast
import sns_models
from benchmarks import inputs
from benchmarks.commands import provide
from benchmarks.common import race, rounded
from benchmarks.inputs import RATE, SIZES, VOLTAGE_SCALE
from sns_fast import features

COLUMNS = inputs.COLUMNS
BATCH = 64
MOST_FOR_FEATURES = 1000  # examples, which are all in memory at once


def dataset_calls(size):
    library_store, store = provide(size, "library.zarr", "mixtures.zarr")
    library, dataset = sns_fast.open_library(library_store), sns_fast.open_dataset(store)
    train = dataset["train"]
    batch = np.random.default_rng(0).integers(len(train), size=BATCH)
    recipes = train.recipes(batch)

    def plan():
        return [split.recipes() for split in sns_fast.plan(library, examples=len(train)).values()]

    return {
        "`open_library`": lambda: sns_fast.open_library(library_store),
        "`plan`, and drawing all its recipes": plan,
        "`open_dataset`": lambda: sns_fast.open_dataset(store),
        "`data_card`": lambda: sns_fast.data_card(store),
        f"Reading {BATCH} random examples of a `Split`": lambda: train[batch],
        f"`Split.timelines` of {BATCH} examples": lambda: train.timelines(batch),
        "`Split.loads` of one example": lambda: train.loads(7),
        f"`Renderer.examples` of {BATCH} recipes": lambda: dataset.renderer.examples(recipes),
        f"`Dataset.fresh`, and its first {BATCH} examples": lambda: dataset.fresh(len(train))[
            batch
        ],
        "`Mixtures` with `variety`, and its first batch": lambda: sns_models.Mixtures(
            store, fresh=True, variety=1
        ).batch(batch),
        "Listing an epoch of an `EpochSampler`": lambda: list(sns_models.EpochSampler(len(train))),
    }


def feature_calls(size):
    _, store = provide(size, "library.zarr", "mixtures.zarr")
    dataset = sns_fast.open_dataset(store)
    examples = dataset["train"][:MOST_FOR_FEATURES]
    current, rate = examples.current, dataset.library.settings.rate
    truth = np.resize(examples.labels > 0, (size.examples, len(dataset.labels)))
    probability = 0.3 * truth + 0.7 * np.random.default_rng(0).random(truth.shape, np.float32)
    calls = {
        f"`features.{function.__name__}`": partial(function, current, dataset.voltage)
        for function in (features.power, features.harmonics, features.fryze, features.vi_image)
    }
    return calls | {
        "`features.spectrogram`": lambda: features.spectrogram(current),
        "`features.mfcc`": lambda: features.mfcc(current, rate),
        "`score` of the labels of all examples": lambda: sns_fast.score(truth, probability),
        "`tune_threshold` on all examples": lambda: sns_fast.tune_threshold(truth, probability),
    }


def power_calls(size):
    store = size.folder / "simulated.zarr"
    house = sns_fast.open_households(store)["house_1"]
    watts, rule = house.power["washing_machine"], sns_fast.Rule(20, 180, 1800)
    status = sns_fast.status_of(watts, rule, period=house.period)
    predicted = {name: 0.9 * np.nan_to_num(power) for name, power in house.power.items()}
    return {
        "`open_households`, and reading all houses": lambda: dict(sns_fast.open_households(store)),
        "`two_means` of one appliance": lambda: sns_fast.two_means(watts),
        "`fit_auto` of one appliance": lambda: sns_fast.fit_auto(watts),
        "`status_of` one appliance": lambda: sns_fast.status_of(watts, rule, period=house.period),
        "`levels_of` one appliance": lambda: sns_fast.levels_of(watts, status),
        "`score` of all appliances of one house": lambda: sns_fast.score(house, predicted),
    }


def home_calls(size):
    _, _, folder, store = provide(size, "library.zarr", "mixtures.zarr", "run", "homes.zarr")
    home, run = sns_fast.open_homes(store)["home_1"], sns_models.load_run(folder)
    samples, _ = soundfile.read(size.folder / "mains.wav", dtype="float32")
    voltage = (VOLTAGE_SCALE * samples[:, 0]).reshape(-1, RATE)
    current = samples[:, 1].reshape(-1, RATE)
    minute = (home.seconds - 60, home.seconds)

    def read_pieces():
        for _ in home.pieces():
            pass

    def follow():
        follower = sns_models.follow(run, RATE)
        for second in zip(voltage, current, strict=True):
            follower.push(*second)
        follower.close()

    return {
        "`open_homes`, and one home": lambda: sns_fast.open_homes(store)["home_1"],
        "`Home.current` of one minute": lambda: home.current(*minute),
        "`Home.voltage` of one minute": lambda: home.voltage(*minute),
        "`Home.loads` of one minute": lambda: home.loads(*minute),
        "`Home.pieces` of the whole home": read_pieces,
        "`Home.power` of the whole home": home.power,
        "`Home.runs`": home.runs,
        "`Home.held_back`": home.held_back,
        "`load_run`": lambda: sns_models.load_run(folder),
        "`follow`, and pushing the mains recording second by second": follow,
    }


TOPICS = {
    "functions-mixtures": dataset_calls,
    "functions-features": feature_calls,
    "functions-power": power_calls,
    "functions-homes": home_calls,
}


def topic_rows(calls_of):
    times = [race(calls_of(size), rounds=3) for size in SIZES]
    for name in times[0]:
        yield [name, *(f"{rounded(1e3 * seconds[name])} ms" for seconds in times)]


def tables():
    for name, calls_of in TOPICS.items():
        yield name, topic_rows(calls_of)
