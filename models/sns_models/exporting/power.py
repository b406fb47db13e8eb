"""What an exported model of household power takes and gives."""

from typing import cast

import numpy as np
import torch
from torch import Tensor

from sns_fast.toolkit import Watts
from sns_models.exporting.contents import BATCH, PROBES, Contents, Port
from sns_models.power.config import PowerConfig
from sns_models.power.facts import PowerFacts
from sns_models.power.windows import SCALE, normalized
from sns_models.runs import Run

_PROBE_RUNS = 6
_PROBE_BASE: Watts = 150.0
_PROBE_NOISE: Watts = 5.0


class _Estimates(torch.nn.Module):
    """Does for one window what `power.estimates` does, from the outputs that were trained."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        facts = run.facts_as(PowerFacts)
        weight = cast(PowerConfig, run.config).targets.weight
        self.network, self.margin, self.centred = run.network, facts.margin, facts.centred
        self.has_power = weight < 1
        self.has_status = weight > 0
        fitted = facts.appliances.values()
        self.threshold = torch.tensor([each.rules[each.method].threshold for each in fitted])
        self.on_power = torch.tensor([each.levels[each.method].on_power for each in fitted])
        self.off_power = torch.tensor([each.levels[each.method].off_power for each in fitted])

    def forward(self, aggregate: Tensor) -> tuple[Tensor, ...]:
        scaled, logits = self.network(normalized(aggregate, self.centred))
        if self.has_power:
            power = (scaled * SCALE).relu()
        else:
            power = torch.where(logits >= 0, self.on_power, self.off_power)
        measured = aggregate[:, self.margin : aggregate.shape[1] - self.margin, None].relu()
        # Where the appliances add up to more than the aggregate, they are scaled down to it.
        total = power.sum(2, keepdim=True).clamp(min=1e-6)
        power = power * (measured / total).clamp(max=1)
        if self.has_status:
            return power, logits >= 0, logits.sigmoid()
        return power, power >= self.threshold


def power_contents(run: Run) -> Contents:
    """The contents of a file that maps a window of the aggregate to power and status."""
    facts = run.facts_as(PowerFacts)
    module = _Estimates(run)
    steps = facts.window - 2 * facts.margin
    shape: list[int | str] = [BATCH, steps, len(facts.appliances)]
    outputs = [
        Port(
            name="power",
            shape=shape,
            unit="W",
            meaning=f"Each appliance's power. Step n belongs to the input's step n + "
            f"{facts.margin}. The appliances never add up to more than the aggregate.",
        ),
        Port(
            name="on",
            shape=shape,
            dtype="bool",
            meaning="Whether each appliance is on, before short pauses and runs are removed.",
        ),
    ]
    if module.has_status:
        outputs.append(Port(name="probability", shape=shape, meaning="That each appliance is on."))
    rules = {label: each.rules[each.method] for label, each in facts.appliances.items()}
    return Contents(
        module=module,
        input=Port(
            name="aggregate",
            shape=[BATCH, facts.window],
            unit="W",
            meaning=f"A home's mean power in {facts.window} steps of {facts.period} s.",
        ),
        preparation=[
            f"Take the whole home's {facts.mains_power or 'active'} power in watts, unscaled.",
            f"Average it over consecutive steps of {facts.period} s, weighting each reading by "
            "the time that it lasts.",
            f"Put {facts.window} consecutive steps in each row. A row must hold no gap and no NaN. "
            "Where the readings end, repeat the nearest one.",
        ],
        outputs=outputs,
        labels=list(facts.appliances),
        details={
            "period_seconds": facts.period,
            "margin_steps": facts.margin,
            "threshold_watts": {label: rule.threshold for label, rule in rules.items()},
            "shortest_run_seconds": {label: rule.min_on for label, rule in rules.items()},
            "shortest_pause_seconds": {label: rule.min_off for label, rule in rules.items()},
        },
        probes=_probes(facts.window, module.on_power.tolist()),
    )


def _probes(window: int, on_powers: list[Watts]) -> Tensor:
    """Made-up aggregates, (PROBES, window), in which loads of the appliances' sizes run.

    The last row has no power at all.
    """
    rng = np.random.default_rng(0)
    shape = (PROBES, _PROBE_RUNS, 1)
    time = np.linspace(0, 1, window)
    begin = rng.uniform(0, 1, shape)
    end = begin + rng.uniform(0, 0.5, shape) ** 2
    running = (time > begin) & (time < end)
    watts = np.where(running, rng.choice(on_powers, shape), 0).sum(axis=1)
    watts += rng.normal(_PROBE_BASE, _PROBE_NOISE, watts.shape)
    watts[-1] = 0
    return torch.from_numpy(watts).float()
