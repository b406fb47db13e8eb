"""The task of a waveform model, which is to say which labels are on in a window of current."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, pad

import sns_fast
from sns_fast.toolkit import SPLITS, FloatArray, IntArray, PathName, Progress, Samples, Watts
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

# `mean_cycles` takes this many mixtures, or fewer if they would have more than this many samples.
_MEAN_CYCLES = 2048
_MEAN_SAMPLES: Samples = 2**30
# Such a batch takes 512 MiB, and several batches are in memory at once.
_MOST_BATCH_SAMPLES: Samples = 2**27
# The weight of the error of the power in the loss, beside a weight of 1 for the labels.
_POWER_WEIGHT = 0.015
_SMALL_WATTS: Watts = 20.0
_LARGE_WATTS: Watts = 2500.0
_LEAST_BACKGROUND_WATTS: Watts = 1.0


class WaveformTask(Task):
    """A data set of mixtures, opened for training."""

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
        if config.training.batch_size * dataset.renderer.window > _MOST_BATCH_SAMPLES:
            most = _MOST_BATCH_SAMPLES // dataset.renderer.window
            raise sns_fast.ConfigError(
                f"{store}: its windows are too long for batches of {config.training.batch_size}: "
                f"set training.batch_size to {most} or less"
            )
        fresh, variety = config.data.fresh, config.data.variety
        self._train = Mixtures(dataset, fresh=fresh, variety=variety, seed=config.seed)
        self._validation = Mixtures(dataset, "validation")
        self._augmentation = config.augment
        self.location = dataset.library.origin or ""
        self.digest = dataset.fingerprint or ""
        self.examples = len(self._train)
        self.facts = describe(dataset, config.data)
        self._unknown = _unknown_loads(dataset, self.facts, config) if config.data.unknown else None

    def mean_cycles(self) -> FloatArray:
        """The mean cycles of some training mixtures, in amperes, of shape (mixtures, samples).

        Unlike the mean cycles of the signatures, they also show what grids and sensors add.
        """
        dataset = self._train.dataset
        recipes = dataset.fresh(_MEAN_CYCLES).recipes()
        shape = (-1, dataset.renderer.cycles, dataset.config.normalize.cycle)
        batches = dataset.renderer.stream(recipes[: _MEAN_SAMPLES // dataset.renderer.window])
        return np.concatenate([current.reshape(shape).mean(axis=1) for current in batches])

    def batch_device(self, device: torch.device) -> torch.device:
        return device if find_spec("cupy") else torch.device("cpu")

    def batch(self, rows: IntArray, epoch: int, device: torch.device) -> Batch:
        return self._train.batch(rows, epoch, device)

    def loss(self, network: torch.nn.Module, batch: Batch) -> torch.Tensor:
        batch = self.with_unknown_loads(batch)
        current = augment(batch["current"], self._augmentation)
        # Each member has its own loss. With one loss on their mean, they would rely on each other.
        logits, watts = member_outputs_of(network, current)
        # The batch may have a column for unknown loads that the network lacks.
        outputs = logits.shape[-1]
        labels, power = batch["labels"][:, :outputs], batch["power"][:, :outputs]
        loss = binary_cross_entropy_with_logits(logits, labels.expand_as(logits))
        if not isinstance(network, EstimatesPower):
            return loss
        # The error is divided by the square root of the power, so that both kettles and lamps
        # count. Above `_LARGE_WATTS` it is a relative error. The labels that are off are masked
        # out, because they are the majority and would teach the network to say 0 W for all.
        size = power.abs() + _SMALL_WATTS
        error = (watts - power).abs() / torch.maximum(size.sqrt(), size / _LARGE_WATTS**0.5)
        return torch.add(loss, (error * labels).mean(), alpha=_POWER_WEIGHT)

    def expected_outputs(self, batch: Batch) -> tuple[str, object]:
        return "the logits, (batch, labels)", batch["labels"]

    def with_unknown_loads(self, batch: Batch) -> Batch:
        """Add made-up loads to the batch, and a last column for them and for background loads."""
        if self._unknown is None:
            return batch
        labels, power = pad(batch["labels"], (0, 1)), pad(batch["power"], (0, 1))
        if self._train.dataset.library.background:
            # The background has the power that the labels leave of the total.
            rest = self._total_watts(batch["current"]) - power.sum(1)
            labels[:, -1] = rest > _LEAST_BACKGROUND_WATTS
            power[:, -1] = rest * labels[:, -1]
        return self._unknown.mix_into(batch | {"labels": labels, "power": power})

    def _total_watts(self, current: torch.Tensor) -> torch.Tensor:
        """The mean power of each example at the reference voltage, which is a cosine."""
        settings = self.facts.normalization
        radians_per_sample = 2 * torch.pi / settings.cycle
        angle = torch.arange(settings.cycle, device=current.device) * radians_per_sample
        mean_cycle = current.view(len(current), -1, settings.cycle).mean(1)
        return (mean_cycle * angle.cos()).mean(1) * settings.voltage

    def validate(self, network: torch.nn.Module, examples: int) -> Validation:
        (logits, _), (truth, _) = infer(network, self._validation, examples)
        loss = binary_cross_entropy_with_logits(logits, truth).item()
        # A network that has diverged gives NaN. The trainer notices that in the loss, not here.
        probability = logits.sigmoid().nan_to_num().numpy()
        threshold, score = sns_fast.tune_threshold(
            truth.bool().numpy(),
            probability,
            devices=_count_unseen_devices(self._validation.dataset),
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


def _count_unseen_devices(dataset: sns_fast.Dataset) -> int | None:
    """How many devices the validation split holds, if the store is split by device."""
    if dataset.config.split.by != "device":
        return None
    is_for_validation = dataset.signature_split == SPLITS.index("validation")
    return len(np.unique(dataset.library.device[is_for_validation]))


def _unknown_loads(
    dataset: sns_fast.Dataset, facts: WaveformFacts, config: WaveformConfig
) -> UnknownLoads:
    library, labels = dataset.library, len(facts.labels)
    is_for_training = dataset.signature_split == SPLITS.index("train")
    # The labels of background loads come after those of the data set.
    members = np.flatnonzero(is_for_training & (library.label < labels))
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
