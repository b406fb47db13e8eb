"""Score how well whole homes are followed, and time the stream.

    python -m benchmarks.following

Stores, runs and scores that are already in the work folder are kept. It takes about 12 CPU-minutes.
"""

import json
import time
from functools import partial

import numpy as np
import torch

import sns_fast
import sns_models
from benchmarks.common import DATA, scratch, table
from benchmarks.protocols import WORK, plaid, recordings
from sns_fast.signatures.assembly import assemble

FOLDER = WORK / "following"
MIX = {"loads": [1, 2, 3, 4, 5], "examples": 100_000}
STEPS = 1000
STREAMED = (68_400, 69_600)  # These seconds are twenty minutes of an evening.


def bench():
    library = recordings()
    results = [result for result in library.results() if result[0].source == "bench"]
    sources = [source for source in library.sources if source.name == "bench"]
    return assemble(results, library.settings, sources)


# For each kind of home: its title, its recordings, how they are split, and the number of homes.
PROTOCOLS = {
    "plaid": ("`plaid-currents`, unseen devices", plaid, "device", 20),
    "bench": ("`bench`, seen devices", bench, "recording", 6),
}
TEACHING = {"untaught": "None", "taught": "`adapt`"}


def prepare(name):
    """The run of a protocol, and its test homes."""
    _, source, split_by, count = PROTOCOLS[name]
    meters = FOLDER / "ukdale.zarr"
    mixtures, run, homes = (FOLDER / f"{name}-{part}" for part in ("mix.zarr", "run", "homes.zarr"))
    if not meters.exists():
        sns_fast.import_power(DATA / "ukdale", meters)
    config = {"split": {"by": split_by}, "mix": MIX}
    sns_fast.generate(mixtures, source(), config=config, recipes_only=True)
    if not run.exists():
        sns_models.train("harmonic", mixtures, run, steps=STEPS, devices=1)
    sns_fast.generate_homes(
        homes, mixtures, schedule=meters, homes=count, split="test", recipes_only=True, workers=1
    )
    return sns_models.load_run(run), homes


def score(name):
    """The evaluations of a protocol's test homes, without teaching and with it."""
    run, homes = prepare(name)
    evaluate = partial(sns_models.evaluate, run, homes, report=False, device="cpu")
    return {
        "steps": STEPS,
        "untaught": evaluate().model_dump(mode="json"),
        "taught": evaluate(adapt=True).model_dump(mode="json"),
    }


def time_stream():
    """In CPU time, with a second of samples to a push and a voltage that needs correcting."""
    run, homes = prepare("plaid")
    home = sns_fast.open_homes(homes)["home_1"]
    with scratch() as folder:
        began = time.process_time()
        run = sns_models.adapt(run, home.held_back(), folder / "run")
        adapt_seconds = time.process_time() - began
    seconds, spectrum = STREAMED[1] - STREAMED[0], np.fft.rfft(home.current(*STREAMED))
    speeds = {}
    for rate in (4000, 16_000):
        current = (np.fft.irfft(spectrum, seconds * rate) * rate / home.rate).astype(np.float32)
        angle = 2 * np.pi * 50 * np.arange(rate) / rate
        voltage = (311 * np.cos(angle) + 6 * np.cos(5 * angle)).astype(np.float32)
        times = []
        for _ in range(4):
            began, follower = time.process_time(), sns_models.follow(run, rate)
            for piece in current.reshape(seconds, rate):
                follower.push(voltage, piece)
            follower.close()
            times.append(time.process_time() - began)
        speeds[f"{rate // 1000} kHz"] = seconds / np.median(times[1:])
    return {"devices": len(run.facts.taught), "adapt_seconds": adapt_seconds, "speeds": speeds}


def path_of(name):
    return WORK / "scores" / f"following-{name}.json"


def saved(name):
    """What `measure` kept under this name, or None."""
    path = path_of(name)
    return json.loads(path.read_text("utf-8")) if path.exists() else None


def measure():
    """Keep each protocol's scores and the stream's speed as JSON, unless they are there."""
    torch.set_num_threads(1)
    jobs = {name: partial(score, name) for name in PROTOCOLS} | {"stream": time_stream}
    for name, job in jobs.items():
        path = path_of(name)
        if not path.exists():
            text = json.dumps(job())
            path.parent.mkdir(exist_ok=True)
            path.with_suffix(".part").write_text(text, "utf-8")
            path.with_suffix(".part").replace(path)


def f1_of_everything_on(result):
    """The F1 of naming every scored label in every second."""
    true_hours = sum(label["hours"] for label in result["labels"].values())
    named_hours = len(result["labels"]) * 24 * result["home_days"]
    return 2 * true_hours / (true_hours + named_hours)


def score_table(scores):
    rows = []
    for name, results in scores.items():
        title, days = PROTOCOLS[name][0], results["untaught"]["home_days"]
        lines = {words: results[key] for key, words in TEACHING.items()}
        lines["`adapt`, taught devices only"] = results["taught"]["taught"]
        for teaching, result in lines.items():
            keys = ("f1", "energy_assigned", "events_found", "events_right")
            figures = [f"{result[key]:.3f}" for key in keys]
            rows.append([title, f"{days:g}", f"{results['steps']:,}", 1, teaching, *figures])
        trivial = f1_of_everything_on(results["untaught"])
        rows.append([title, f"{days:g}", "", "", "Everything on", f"{trivial:.3f}", "", "", ""])
    method = ["Homes", "Days", "Steps", "Seeds", "Teaching"]
    return table([*method, "F1", "Energy", "Events found", "Events right"], rows)


def label_table(scores):
    """Each label's F1. A cell is empty where those homes have no such label."""
    columns = {}
    for name, results in scores.items():
        for key in TEACHING:
            columns[f"{PROTOCOLS[name][0]}, {key}"] = results[key]["labels"]
    rows = []
    for label in sorted({label for column in columns.values() for label in column}):
        cells = [column.get(label, {}).get("f1") for column in columns.values()]
        rows.append([f"`{label}`", *("" if f1 is None else f"{f1:.2f}" for f1 in cells)])
    return table(["Label", *columns], rows)


def stream_table(times):
    rows = [[f"`adapt`, {times['devices']} devices", f"{times['adapt_seconds']:.1f} s"]]
    for rate, speed in times["speeds"].items():
        rows.append([f"A stream at {rate}", f"{speed:,.0f} times real time"])
    return table(["On one core", "CPU time"], rows)


def tables():
    """The Markdown of each table that has been measured, by the name of its marker."""
    found = {}
    if scores := {name: saved(name) for name in PROTOCOLS if saved(name)}:
        found["following"], found["following-labels"] = score_table(scores), label_table(scores)
    if times := saved("stream"):
        found["stream"] = stream_table(times)
    return found


if __name__ == "__main__":
    measure()
    print(*tables().values(), sep="\n\n")
