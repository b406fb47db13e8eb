"""A training step of the paper's COLD beside a plain version, and the wait for data."""

import torch

import sns_fast
import sns_models
from benchmarks.common import Row, beaten, race, real_library, scratch
from benchmarks.plain_cold import PlainCold
from sns_models.config import load_run_config
from sns_models.hardware import choose_device, choose_precision
from sns_models.networks.cold import Cold
from sns_models.training.learner import make_optimizer
from sns_models.waveforms.task import WaveformTask


def rows():
    config, device = load_run_config("cold"), choose_device()
    steps = 20 if device.type == "cuda" else 1
    with scratch() as folder:
        sns_fast.generate(folder / "store", real_library(), preset="paper", examples=20_000)
        task = WaveformTask(folder / "store", config)
        batch = task.batch(range(config.training.batch_size), 0, device)
        small = sns_models.train("cold-small", folder / "store", folder / "run", steps=300)

    def stepping(network, optimizer, loss):
        def run():
            for _ in range(steps):
                optimizer.zero_grad()
                value = loss()
                value.backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
                optimizer.step()
            value.item()

        return run

    def ours(precision):
        network = Cold(config.network, task.facts).to(device)
        mixed = torch.autocast(device.type, torch.bfloat16, enabled=precision != "32-true")
        return stepping(
            network,
            make_optimizer(network, config, precision),
            mixed(lambda: task.loss(network, batch)),
        )

    plain = PlainCold(len(task.facts.labels), task.facts.mean, task.facts.std).to(device)
    precision = choose_precision("auto", device)
    times = race(
        {
            f"{precision} (the default here)": ours(precision),
            "float32": ours("32-true"),
            "plain": stepping(
                plain,
                torch.optim.AdamW(plain.parameters(), 3e-4),
                lambda: torch.nn.functional.binary_cross_entropy(
                    plain(batch["current"]), batch["labels"]
                ),
            ),
        }
    )
    slow = times.pop("plain")
    for name, time in times.items():
        yield Row(
            f"A step of `cold` on the {device.type.upper()}, {name}",
            f"{time / steps:.3g} s",
            beaten("Plain PyTorch", f"{slow / steps:.3g} s", slow / time),
        )
    yield Row("`cold-small` waits for stored waveforms", f"{small.outcome.waited:.1%} of its time")
