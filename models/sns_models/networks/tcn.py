"""A temporal convolutional net: dilated residual layers, and power that is gated by status."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from sns_fast.toolkit import Section
from sns_models.networks.base import PowerNetwork
from sns_models.power.facts import PowerFacts
from sns_models.power.windows import SCALE

if TYPE_CHECKING:
    from optuna import Trial

_STRIDE = 8  # steps in a group
_DILATIONS = (1, 2, 4, 8, 16)
_FLOOR_SPANS = (9, 33, 129)  # in steps
_FEATURES = 2 * (4 + len(_FLOOR_SPANS))
_DETAIL_SPANS = (2, 8)  # in steps
_DETAIL_WIDTH, _DETAIL_FEATURES = 16, 2 * (2 + len(_DETAIL_SPANS))
_SMALL_WATTS, _LARGE_WATTS = 10.0, 1000.0


class TcnSettings(Section):
    """The size of the network."""

    width: Annotated[int, Field(ge=1, le=512)] = 32
    """The channels of the layers that work on steps. Those on groups have three times as many."""
    blocks: Annotated[int, Field(ge=1, le=64)] = 8
    """The number of layers that work on groups."""
    step_seconds: Annotated[int, Field(ge=1)] | None = None
    """Samples are pooled to steps of about this length. With None, each sample is a step."""


class Tcn(PowerNetwork):
    """Reads a window at three scales of time: its samples, steps of a minute, and groups of steps.

    The hours around an edge are read in groups, where a wide layer costs no more than a narrow one
    does on every step. Only the narrowest layers work on samples, so an hour at 8 s costs little
    more than an hour at one minute.
    """

    Settings = TcnSettings

    def __init__(self, settings: TcnSettings, facts: PowerFacts) -> None:
        super().__init__(settings, facts)
        width, wide = settings.width, 3 * settings.width
        self.pooled = max(round((settings.step_seconds or 0) / facts.period), 1)
        padding = -facts.window % (_STRIDE * self.pooled)
        self.padding = (padding // 2, padding - padding // 2)
        first = self.padding[0] + facts.margin
        self.kept = slice(first, first + facts.window - 2 * facts.margin)
        # Each appliance has a logit, its power when ON and its power when OFF.
        outputs = 3 * len(facts.appliances)
        self.detail = _Detail(self.pooled, width, outputs) if self.pooled > 1 else None
        self.encoder = nn.Sequential(nn.Linear(_FEATURES, width), _Block(width, 1))
        self.group = nn.Linear(_STRIDE * width, wide)
        self.context = nn.Sequential(
            *(_ContextBlock(wide, _DILATIONS[n % len(_DILATIONS)]) for n in range(settings.blocks))
        )
        self.overall = nn.Linear(wide, wide)
        self.ungroup = nn.Linear(wide, _STRIDE * width)
        self.decoder = nn.Sequential(_Block(width, 1), _Block(width, 2))
        self.head = nn.Linear(width, outputs)
        # Each appliance starts at its mean power when ON, however large or small that is.
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.zeros_(self.head.bias)
        self.on_power: Tensor
        watts = [fitted.levels[fitted.method].on_power for fitted in facts.appliances.values()]
        self.register_buffer("on_power", torch.tensor(watts)[:, None], persistent=False)

    def forward(self, aggregate: Tensor) -> tuple[Tensor, Tensor]:
        watts = functional.pad(aggregate * SCALE, self.padding, mode="replicate")
        means = torch.unflatten(watts, 1, (-1, self.pooled)).mean(2)
        fine = self.encoder[0](_uncompiled(_features)(means))
        if self.detail is not None:
            samples, summary = self.detail.read(watts)
            fine = fine + summary
        fine = self.encoder[1](fine)
        half = len(self.context) // 2
        coarse = self.context[:half](self.group(fine.unflatten(1, (-1, _STRIDE)).flatten(2)))
        # Halfway, each group also learns of the whole window through its mean.
        coarse = self.context[half:](coarse + self.overall(coarse.mean(1, keepdim=True)))
        fine = self.decoder(fine + self.ungroup(coarse).view_as(fine))
        outputs = self.head(fine)
        if self.detail is not None:
            outputs = self.detail.refine(samples, fine, outputs)
        outputs = outputs[:, self.kept].mT.contiguous().float()
        logits, on, off = outputs.chunk(3, 1)
        watts = torch.lerp(off * _SMALL_WATTS, (1 + on) * self.on_power, logits.sigmoid())
        return watts.mT / SCALE, logits.mT

    @staticmethod
    def suggest(trial: "Trial", around: TcnSettings) -> dict[str, Any]:
        sizes = {"width": around.width, "blocks": around.blocks}
        return {name: trial.suggest_int(name, max(n // 2, 1), 2 * n) for name, n in sizes.items()}


class _Detail(nn.Module):
    """The layers that work on samples. They see ripple and inrush, and place edges exactly."""

    def __init__(self, pooled: int, width: int, outputs: int) -> None:
        super().__init__()
        self.pooled = pooled
        self.embed = nn.Linear(_DETAIL_FEATURES, _DETAIL_WIDTH)
        self.group = nn.Linear(pooled * _DETAIL_WIDTH, width)
        self.ungroup = nn.Linear(width, pooled * _DETAIL_WIDTH)
        self.head = nn.Linear(_DETAIL_WIDTH, outputs, bias=False)
        nn.init.normal_(self.head.weight, std=0.01)

    def read(self, watts: Tensor) -> tuple[Tensor, Tensor]:
        """Return each sample's embedding, and a summary of the samples of each step."""
        samples = self.embed(_uncompiled(_detail_features)(watts, self.pooled))
        return samples, self.group(samples.relu().unflatten(1, (-1, self.pooled)).flatten(2))

    def refine(self, samples: Tensor, steps: Tensor, outputs: Tensor) -> Tensor:
        """Turn the `outputs` of each step into those of its samples, by adding a correction."""
        changes = self.head((samples + self.ungroup(steps).view_as(samples)).relu())
        return (torch.unflatten(changes, 1, (-1, self.pooled)) + outputs[:, :, None]).flatten(1, 2)


class _Dilated(nn.Conv2d):
    """A dilated convolution over (batch, time, channels).

    It is two-dimensional because only then does torch have channels-last, a CPU's fast layout.
    """

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__(width, width, (1, 3), padding=(0, dilation), dilation=(1, dilation))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)


class _Block(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.conv = _Dilated(width, dilation)

    def forward(self, steps: Tensor) -> Tensor:
        return steps + functional.relu(self.conv(steps))


class _ContextBlock(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(width), _Dilated(width, dilation), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, steps: Tensor) -> Tensor:
        return torch.add(steps, self.layers(steps))


def _uncompiled(features: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Keep a function from `torch.compile`, which is very slow to simplify its nested paddings."""
    if torch.compiler.is_compiling() and not torch.compiler.is_exporting():
        features = torch.compiler.disable(features)  # type: ignore[no-untyped-call]
    return features


def _features(watts: Tensor) -> Tensor:
    """Compute the changes and the heights over several floors, as (batch, time, features)."""
    before, after = _changes(watts)
    floors = [watts.amin(1, keepdim=True), *(floor_of(watts, span) for span in _FLOOR_SPANS)]
    return _scaled([before, after, before + after, *(watts - floor for floor in floors)])


def _detail_features(watts: Tensor, pooled: int) -> Tensor:
    floors = [floor_of(watts, steps * pooled + 1) for steps in _DETAIL_SPANS]
    return _scaled([*_changes(watts), *(watts - floor for floor in floors)])


def _changes(watts: Tensor) -> tuple[Tensor, Tensor]:
    """Return the change into each value, and the change out of it."""
    changes = functional.pad(watts, (1, 1), mode="replicate").diff()
    return changes[:, :-1], changes[:, 1:]


def _scaled(features: list[Tensor]) -> Tensor:
    """Give each feature on a logarithmic and on a linear scale.

    On the logarithmic one a fridge still shows beside a kettle, even in bfloat16.
    """
    plain = torch.stack(features, 1)
    compressed = (plain.abs() / _SMALL_WATTS).log1p() * plain.sign() / 2
    return torch.cat([compressed, plain / _LARGE_WATTS], 1).mT.contiguous()


def floor_of(watts: Tensor, span: int) -> Tensor:
    """Remove the loads that last under `span` samples. This is a morphological opening."""
    return -_running_minimum(-_running_minimum(watts, span), span)


def _running_minimum(values: Tensor, span: int) -> Tensor:
    """Take the minimum around each value. Doubling the span in each pass is faster than pooling."""
    values = functional.pad(values, (span // 2, span // 2), mode="replicate")
    covered = 1
    while covered < span:
        shift = min(covered, span - covered)
        values = torch.minimum(values[:, shift:], values[:, :-shift])
        covered += shift
    return values
