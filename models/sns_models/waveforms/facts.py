"""What a run on waveforms remembers about its training data."""

from typing import Annotated, ClassVar, TypeAlias

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveFloat, PositiveInt

import sns_fast
from sns_fast.toolkit import SPLITS, Amperes, FloatArray, Normalization
from sns_models.runs import RunFacts
from sns_models.tasks import Label
from sns_models.waveforms.config import Data
from sns_models.waveforms.inference import SAMPLES_AT_ONCE
from sns_models.waveforms.states import HARMONICS, states_by_label

_SCALING_BATCHES = 16  # The mean and the deviation of the current come from this many batches.
# How far the size of a test device is taken to stray from those of its label in training, as the
# standard deviation of its logarithm. It depends on how the store is split.
_SPREAD_BY_SPLIT = {"device": 0.4, "recording": 0.1}

State: TypeAlias = Annotated[
    list[FiniteFloat], Field(min_length=2 * HARMONICS, max_length=2 * HARMONICS)
]


class TaughtDevice(BaseModel):
    """A device that `adapt` was shown. Its label need not be one of the network's."""

    label: Label
    device: str | None
    states: Annotated[list[State], Field(min_length=1)]
    """The phasors of the levels that it drew."""
    signatures: list[str]
    """The digests of its recordings."""


class WaveformFacts(RunFacts):
    """What a waveform model's training data was like. A network is built from these facts."""

    score_meaning: ClassVar[str] = "the mean F1 of the examples, from 0 to 1"

    labels: list[Label]
    """The labels, in the order of the network's outputs."""
    synonyms: dict[str, str]
    """The other spellings of the labels, from the data set's config."""
    normalization: Normalization
    """The sample rate, mains frequency and voltage. Its `cycle` is the samples in one cycle."""
    window: PositiveInt
    """The number of samples in one example."""
    min_on: PositiveFloat
    """The least time for which a load of an example is on, in seconds."""
    mean: Amperes
    """The mean of the training currents."""
    std: PositiveFloat
    """The standard deviation of the training currents, in amperes."""
    label_rms: list[Amperes]
    """The mean RMS current of each label's signatures."""
    quietest: Amperes
    """The steady RMS current of the smallest training signature."""
    devices: list[str]
    """The names of the training devices, in lower case."""
    signatures: list[str]
    """The digests of the training signatures."""
    # Runs of the first release lack the fields below.
    states: list[list[State]] | None = None
    """For each label, the phasors of the levels of current that it draws while it runs."""
    spread: PositiveFloat = _SPREAD_BY_SPLIT["device"]
    """How far a device's size strays from the `states`, as the deviation of its logarithm."""
    unknown_loads: bool = False
    """Whether the model was trained with loads that no label names."""
    taught: list[TaughtDevice] = []
    """The devices of one home, in a run that was adapted to it."""

    def rms_of(self, label: str) -> Amperes:
        """Give the usual size of a label's current.

        Args:
            label: A label that the model was trained on, or that `adapt` taught it.

        Returns:
            Its mean RMS current, in amperes.
        """
        if label in self.labels:
            return self.label_rms[self.labels.index(label)]
        usual = [device.states[0] for device in self.taught if device.label == label]
        return float(np.linalg.norm(usual, axis=1).mean() / 2**0.5)


def steady_rms(cycles: FloatArray) -> Amperes:
    """The RMS of the mean of `cycles`, (cycles, samples). Noise averages out; DC is left out."""
    return float(cycles.mean(axis=0).std())


def describe(dataset: sns_fast.Dataset, data: Data) -> WaveformFacts:
    """Work out the facts of a data set's training split."""
    library, settings = dataset.library, dataset.config.normalize
    mean, std = _mean_and_deviation(dataset)
    members = np.flatnonzero(dataset.signature_split == SPLITS.index("train")).tolist()
    rms = [np.sqrt(np.square(library[index]).mean()) for index in members]
    totals = np.bincount(library.label[members], weights=rms, minlength=len(library.labels))
    counts = np.bincount(library.label[members], minlength=len(library.labels))
    trained = [library.recordings[index] for index in members]
    variety = data.variety if isinstance(data.variety, float) else dataset.config.variety
    return WaveformFacts(
        labels=dataset.labels,
        synonyms=dataset.config.synonyms,
        normalization=settings,
        window=dataset.renderer.window,
        min_on=dataset.config.mix.min_on,
        mean=mean,
        std=std,
        label_rms=(totals / np.maximum(counts, 1))[: len(dataset.labels)].tolist(),
        quietest=min(steady_rms(library[index].reshape(-1, settings.cycle)) for index in members),
        simulated=library.simulated,
        devices=sorted({recording.device.casefold() for recording in trained if recording.device}),
        signatures=[recording.signature_digest for recording in trained],
        states=states_by_label(library, np.array(members)),
        spread=max(_SPREAD_BY_SPLIT[dataset.config.split.by], _SPREAD_BY_SPLIT["device"] * variety),
        unknown_loads=data.unknown > 0,
    )


def _mean_and_deviation(dataset: sns_fast.Dataset) -> tuple[Amperes, Amperes]:
    """The mean and the standard deviation of the currents of the first training examples."""
    train = dataset["train"]
    step = max(SAMPLES_AT_ONCE // dataset.renderer.window, 1)
    count, total, total_of_squares = 0, 0.0, 0.0
    for first in range(0, min(step * _SCALING_BATCHES, len(train)), step):
        current = dataset.renderer.current(train.recipes(slice(first, first + step)))
        count += current.size
        total += current.sum(dtype=np.float64)
        total_of_squares += np.square(current).sum(dtype=np.float64)
    mean = total / count
    return mean, np.sqrt(total_of_squares / count - mean**2)
