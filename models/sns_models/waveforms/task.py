"""Training on mixtures: which labels are present in a window of current."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, pad

import sns_fast
from sns_fast.toolkit import Array, PathName, Progress
from sns_models.runs import Run
from sns_models.tasks import Batch, Task, Validation
from sns_models.waveforms.augment import augment
from sns_models.waveforms.config import WaveformConfig
from sns_models.waveforms.data import Mixtures
from sns_models.waveforms.evaluation import EvaluateOptions, evaluate
from sns_models.waveforms.facts import WaveformFacts as WaveformFacts
from sns_models.waveforms.facts import describe
from sns_models.waveforms.inference import EstimatesPower, infer, member_outputs_of
from sns_models.waveforms.prediction import PredictOptions, predict
from sns_models.waveforms.results import Evaluation, HomesEvaluation, Timeline
from sns_models.waveforms.states import typical_cycles
from sns_models.waveforms.unknown import UnknownLoads

_MEAN_CYCLES, _MEAN_SAMPLES = 2048, 2**30  # the second limits the work on very long windows
_MOST_BATCH_SAMPLES = 2**27  # 512 MiB, of which several are alive at once
_POWER_WEIGHT = 0.015
_SMALL_WATTS = 20.0
_LARGE_WATTS = 2500.0
_LEAST_BACKGROUND_WATTS = 1.0


class WaveformTask(Task):
    Config = WaveformConfig
    Facts = WaveformFacts
    Predicted = Timeline
    facts: WaveformFacts

    def __init__(self, store: PathName, config: WaveformConfig) -> None:
        dataset = sns_fast.open_dataset(store)
        if "validation" not in dataset:
            raise sns_fast.StoreError(
                f"{store}: has no validation split, which choosing a checkpoint and a threshold "
                "needs; generate it with a share for one in split.fractions"
            )
        to_a_step = config.training.batch_size * dataset.renderer.window
        if to_a_step > _MOST_BATCH_SAMPLES:
            most = _MOST_BATCH_SAMPLES // dataset.renderer.window
            raise sns_fast.ConfigError(
                f"{store}: its windows are too long for batches of {config.training.batch_size}: "
                f"set training.batch_size to {most} or less"
            )
        fresh, variety = config.data.fresh, config.data.variety
        self._train = Mixtures(dataset, fresh=fresh, variety=variety, seed=config.seed)
        self._validation = Mixtures(dataset, "validation")
        self._chances = config.augment
        self.location, self.digest = dataset.library.origin or "", dataset.fingerprint or ""
        self.examples = len(self._train)
        self.facts = describe(dataset, config.data)
        self._unknown = _unknown_loads(dataset, self.facts, config) if config.data.unknown else None

    def mean_cycles(self) -> Array:
        """The mean cycles of some training mixtures, in amperes, of shape (mixtures, samples).

        Unlike the signatures' own, they show in which directions grids and sensors add noise.
        """
        dataset = self._train.dataset
        recipes = dataset.fresh(_MEAN_CYCLES).recipes()
        shape = (-1, dataset.renderer.cycles, dataset.config.normalize.cycle)
        batches = dataset.renderer.stream(recipes[: _MEAN_SAMPLES // dataset.renderer.window])
        return np.concatenate([current.reshape(shape).mean(axis=1) for current in batches])

    def batch_device(self, device: torch.device) -> torch.device:
        return device if find_spec("cupy") else torch.device("cpu")

    def batch(self, rows: Array, epoch: int, device: torch.device) -> Batch:
        return self._train.batch(rows, epoch, device)

    def loss(self, network: torch.nn.Module, batch: Batch) -> torch.Tensor:
        batch = self.with_unknown_loads(batch)
        current = augment(batch["current"], self._chances)
        # Members that learnt from their mean would come to lean on each other.
        logits, watts = member_outputs_of(network, current)
        labels, power = (batch[name][:, : logits.shape[-1]] for name in ("labels", "power"))
        loss = binary_cross_entropy_with_logits(logits, labels.expand_as(logits))
        if not isinstance(network, EstimatesPower):
            return loss
        # Between an absolute and a relative error, so that both kettles and lamps count. Labels
        # that are off are left out: they are most, and would teach it to say 0 W for all.
        size = power.abs() + _SMALL_WATTS
        error = (watts - power).abs() / torch.maximum(size.sqrt(), size / _LARGE_WATTS**0.5)
        return torch.add(loss, (error * labels).mean(), alpha=_POWER_WEIGHT)

    def expected_outputs(self, batch: Batch) -> tuple[str, object]:
        return "the logits, (batch, labels)", batch["labels"]

    def with_unknown_loads(self, batch: Batch) -> Batch:
        """The batch with made-up loads, and a last column for them and for background loads."""
        if self._unknown is None:
            return batch
        labels, power = pad(batch["labels"], (0, 1)), pad(batch["power"], (0, 1))
        if self._train.dataset.library.background:
            settings, current = self.facts.normalization, batch["current"]
            angle = torch.arange(settings.cycle, device=current.device) * (
                2 * torch.pi / settings.cycle
            )
            cycle = current.view(len(current), -1, settings.cycle).mean(1)
            rest = (cycle * angle.cos()).mean(1) * settings.voltage - power.sum(1)
            labels[:, -1] = rest > _LEAST_BACKGROUND_WATTS
            power[:, -1] = rest * labels[:, -1]
        return self._unknown.mix_into(batch | {"labels": labels, "power": power})

    def validate(self, network: torch.nn.Module, examples: int) -> Validation:
        (logits, _), (truth, _) = infer(network, self._validation, examples)
        loss = binary_cross_entropy_with_logits(logits, truth).item()
        # A network that has diverged gives NaN, which the trainer learns from the loss.
        probability = logits.sigmoid().nan_to_num().numpy()
        threshold, score = sns_fast.tune_threshold(
            truth.bool().numpy(), probability, devices=_new_devices(self._validation.dataset)
        )
        return Validation(loss, score, {"presence": threshold})

    @classmethod
    def evaluate(
        cls, run: Run, data: str, options: Mapping[str, Any], progress: Progress
    ) -> Evaluation | HomesEvaluation:
        return evaluate(run, data, EvaluateOptions.given(run, options), progress)

    @classmethod
    def predict(
        cls, run: Run, data: Any, options: Mapping[str, Any], progress: Progress
    ) -> Timeline:
        return predict(run, data, PredictOptions.given(run, options), progress)


def _new_devices(dataset: sns_fast.Dataset) -> int | None:
    """How many devices the validation split holds, if the store is split by device."""
    if dataset.config.split.by != "device":
        return None
    return len(np.unique(dataset.library.device[dataset.signature_split == 1]))


def _unknown_loads(
    dataset: sns_fast.Dataset, facts: WaveformFacts, config: WaveformConfig
) -> UnknownLoads:
    library, labels = dataset.library, len(facts.labels)
    members = np.flatnonzero((dataset.signature_split == 0) & (library.label < labels))
    return UnknownLoads(
        typical_cycles(library, members),
        library.label[members],
        labels,
        facts.normalization,
        share=config.data.unknown,
        spread=facts.spread,
        shortest=facts.normalization.cycles(facts.min_on),
        sustained=dataset.config.mix.sustain,
        seed=config.seed,
    )
