"""A training step of the paper's COLD beside a plain version, and `train` and `evaluate` on a GPU.

`python -m benchmarks.training [LIBRARY]` prints the GPU's rows alone. It reads a stored library, or
else simulates one.
"""

import argparse
import time
from functools import partial

import numpy as np
import torch

import sns_fast
import sns_models
from benchmarks.common import Row, beaten, race, real_library, scratch, sized, table
from benchmarks.plain_cold import PlainCold, require_same_network
from sns_models.config import load_run_config
from sns_models.hardware import autocast, choose_device, choose_precision
from sns_models.networks.cold import Cold
from sns_models.training.launch import launched
from sns_models.training.step import Step
from sns_models.waveforms.task import WaveformTask

BATCH = sized(64, 2)  # the paper's
PRECISIONS = {"32-true": "float32", "bf16-mixed": "bfloat16"}
# The steps of a replayed and of an eager run, which take some seconds each on a large GPU.
GPU_STEPS = {
    "harmonic": sized((2000, 100), (20, 20)),
    "cold": sized((1000, 100), (20, 20)),
    "tcn": sized((4000, 100), (20, 20)),
}
GPU_EXAMPLES = sized(100_000, 200)
EXAMPLES, SMALL_STEPS = sized(20_000, 200), sized(300, 2)


def rows():
    with scratch() as folder:
        sns_fast.generate(folder / "store", real_library(), preset="paper", examples=EXAMPLES)
        yield from cold_rows(folder / "store")
        small = sns_models.train("cold-small", folder / "store", folder / "run", steps=SMALL_STEPS)
    yield Row(
        "`cold-small` waiting for stored waveforms", f"{small.outcome.waited:.1%} of its time"
    )


def cold_rows(store):
    """One step on a batch that is at hand, with the same precision on both sides."""
    device = choose_device()
    steps = 20 if device.type == "cuda" else 1

    def repeated(step):
        def run():
            for _ in range(steps):
                loss = step()
            loss.item()

        return run

    for precision, name in PRECISIONS.items():
        if precision not in ("32-true", choose_precision("auto", device)):
            continue  # the hardware lacks it, and emulating it is very slow
        config = load_run_config("cold", training={"precision": precision, "batch_size": BATCH})
        task, settings = WaveformTask(store, config), config.training
        batch = task.batch(np.arange(settings.batch_size), 0, device)
        require_same_network(Cold(config.network, task.facts), task.facts)
        with launched(device, 1) as fabric:
            ours = Step(Cold(config.network, task.facts), task, settings, fabric, batch)
            times = race(
                {
                    "ours": repeated(partial(ours, batch, settings.learning_rate)),
                    "plain": repeated(plain_step(task.facts, settings, batch, device)),
                },
                rounds=3,
            )
        fast, slow = times["ours"] / steps, times["plain"] / steps
        yield Row(
            f"A step of `cold` on the {device.type.upper()}, in {name}",
            f"{fast:.3g} s",
            beaten(f"Plain PyTorch in {name}", f"{slow:.3g} s", slow / fast),
        )


def plain_step(facts, settings, batch, device):
    """A step as a careful user writes it: torch's own layers, autocast and fused AdamW."""
    network = PlainCold(len(facts.labels), facts.mean, facts.std).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), settings.learning_rate, fused=True)

    def step():
        optimizer.zero_grad()
        with autocast(settings.precision, device):
            probability = network(batch["current"])
        loss = torch.nn.functional.binary_cross_entropy(probability.float(), batch["labels"])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), settings.gradient_clip, foreach=True)
        optimizer.step()
        return loss

    return step


def gpu_rows(library, models=GPU_STEPS, device="cuda"):
    """`train` and `evaluate` as users call them, on mixtures of `library` and simulated houses.

    `models` gives the steps of each model's replayed and eager run.
    """
    with scratch() as folder:
        config = {"mix": {"examples": GPU_EXAMPLES}, "store": {"recipes_only": True}}
        sns_fast.generate(folder / "mixtures", library, config=config)
        sns_fast.import_power("simulated", folder / "houses")
        for model, (replayed_steps, eager_steps) in models.items():
            waveforms = sns_models.MODELS[model].load().task is WaveformTask
            store = folder / ("mixtures" if waveforms else "houses")
            train = partial(sns_models.train, model, store, device=device, devices=1)
            # The eager run goes first, and loads the kernels for both.
            eager = train(folder / f"{model}-eager", steps=eager_steps, config=replaying(False))
            run = train(folder / model, steps=replayed_steps, config=replaying(True))
            yield training_row(run, eager)
            yield evaluation_row(run, device)


def replaying(replay):
    return {"training": {"replay": replay}}


def training_row(run, eager):
    outcome, size = run.outcome, run.config.training.batch_size
    rate, between = steady_rates(run)
    _, eager_rate = steady_rates(eager)
    how = "replayed" if outcome.replayed else " ".join(["eager.", *outcome.notes])
    return Row(
        f"`train {run.record.model}`, batches of {size}, {how}",
        f"{rate:,.0f}/s with validations, after {outcome.seconds - outcome.examples / rate:.1f} s "
        f"to start and end; {between:,.0f}/s between them, waiting {outcome.waited:.0%} for data",
        beaten("Ours, eager, between them", f"{eager_rate:,.0f}/s", between / eager_rate),
    )


def steady_rates(run):
    """Examples a second from the first validation to the last: with validations, and without."""
    first, *rest = run.outcome.history
    examples = (rest[-1].step - first.step) * run.config.training.batch_size
    elapsed = rest[-1].seconds - first.seconds
    paused = sum(point.paused for point in run.outcome.history[:-1])
    return examples / elapsed, examples / (elapsed - paused)


def evaluation_row(run, device):
    began = time.perf_counter()
    result = sns_models.evaluate(run, report=False, device=device)
    elapsed = time.perf_counter() - began
    if run.network.task is not WaveformTask:
        return Row(f"`evaluate {run.record.model}`", f"{elapsed:.2f} s")
    rate = result.examples / elapsed
    return Row(f"`evaluate {run.record.model}`", f"{rate:,.0f}/s, on {result.examples:,} examples")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.training", description=__doc__)
    parser.add_argument("library", nargs="?", metavar="LIBRARY", help="a store with signatures")
    stored = parser.parse_args().library
    library = sns_fast.open_library(stored) if stored else sns_fast.normalize("simulated")
    print(table(Row._fields, []))
    for row in gpu_rows(library):
        print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main()
