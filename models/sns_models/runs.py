"""Read and write a run folder. It holds only JSON and safetensors, so loading it runs no code."""

import hashlib
import json
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, TypeVar

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError

from sns_fast import SnsError
from sns_fast.toolkit import Column, Seconds, Table
from sns_models.printable import Result
from sns_models.settings import RunConfig

FORMAT = "sns-models"
FORMAT_VERSION = 1
RECORD = "run.json"
WEIGHTS = "weights.safetensors"
CHECKPOINT = "checkpoint.safetensors"
LOGS = "logs"
REPLACEMENT = ".replacement"
"""A run that overwrites another is trained in this folder, inside the folder of the old run."""
OUR_REPORT = re.compile(rb"<!doctype html>.*<h2>Learning curves</h2>.* minutes \(.*</p>", re.DOTALL)
"""This pattern recognises a report as ours, even after the run's folder has been copied."""

_PRECISIONS = {"32-true": "float32", "bf16-mixed": "mixed bfloat16", "16-mixed": "mixed float16"}

Tensors: TypeAlias = dict[str, torch.Tensor]


class RunError(SnsError):
    """A run folder cannot be read or written, or does not fit the data."""


class Point(BaseModel):
    """One point of the learning curves, which is the result of one validation."""

    step: int
    seconds: Seconds
    learning_rate: float
    training_loss: float
    validation_loss: float
    validation_score: float
    paused: Seconds = 0
    """The seconds for which this validation and its checkpoint held up the steps."""


class Outcome(BaseModel):
    """How training went."""

    parameters: int
    steps: int
    examples: int
    """The number of examples in all the steps together."""
    seconds: Seconds
    waited: float
    """The share of those seconds that was spent waiting for data, from 0 to 1."""
    hardware: str
    replayed: bool = False
    """Whether the steps were replayed as a CUDA graph."""
    compiled: bool = False
    notes: list[str] = []
    """Why the steps were not replayed or not compiled, although the settings asked for it."""
    stopped_by: str
    """Why training ended, as a phrase."""
    best_step: int
    """The step whose weights were kept."""
    validation_score: float
    thresholds: dict[str, float]
    """The probabilities above which a label counts as on, as tuned on the validation data."""
    history: list[Point]

    def hardware_in_words(self) -> str:
        """`hardware`, with a plain name in the place of Lightning's code for the precision."""
        devices, comma, precision = self.hardware.rpartition(", ")
        return devices + comma + _PRECISIONS.get(precision, precision)


class Source(BaseModel):
    """Where the code of a model from outside the zoo was. Nothing is ever imported from here."""

    package: str | None = None
    """The package that provides the model. If there is none, the user names the class each time."""
    file: str | None = None
    digest: str | None = None
    """The digest of its code, by which an edit is noticed."""


def code_differs(one: Source | None, other: Source | None) -> bool:
    """Whether two models of one name are known to have different code."""
    if one is None or other is None:
        # None stands for a model of the zoo, so they differ unless both are None.
        return one is not None or other is not None
    if one.digest is None or other.digest is None:
        return False
    return one.digest != other.digest


class Record(BaseModel):
    """The contents of `run.json`."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    model: str
    source: Source | None = None
    """Where the model's code was, or None for a model of the zoo."""
    config: dict[str, Any]
    data: str
    data_digest: str
    facts: dict[str, Any]
    versions: dict[str, str]
    outcome: Outcome | None = None
    """This is None until training has finished."""
    weights_digest: str | None = None
    """This is None until training has finished, and in runs of the first release."""


class RunFacts(BaseModel):
    """What a run remembers about its training data. Each task adds labels, scaling and so on."""

    score_meaning: ClassVar[str] = "higher for a better model"
    """What the task's validation score is, as the end of a sentence."""

    simulated: bool


Facts = TypeVar("Facts", bound=RunFacts)


@dataclass(frozen=True)
class Run(Result):
    """A trained network and all that is known about it. `train` and `load_run` return one."""

    path: Path
    """The run's folder."""
    record: Record
    """The contents of `run.json`, such as the name of the `model`."""
    outcome: Outcome
    """How training went, with the thresholds and the learning curves."""
    config: RunConfig
    """All the settings with which it was trained."""
    facts: RunFacts
    """The labels and the scaling of the training data, as `WaveformFacts` or `PowerFacts`."""
    network: torch.nn.Module
    """The network, in evaluation mode on the CPU."""
    notes: tuple[str, ...] = ()
    """What was noticed while the run was loaded. Its scores and predictions repeat these notes."""

    def facts_as(self, kind: type[Facts]) -> Facts:
        """Give the run's `facts` with their exact type, for a type checker.

        Args:
            kind: `WaveformFacts` or `PowerFacts`.

        Returns:
            The same object as `facts`.

        Raises:
            RunError: If the run is of another kind of data.
        """
        if not isinstance(self.facts, kind):
            raise RunError(f"{self.path}: {self.record.model} is a model of another kind of data")
        return self.facts

    def tables(self) -> list[Table]:
        """Give the learning curves.

        Returns:
            One table, with the time in seconds, the losses and the score at each validation.
        """
        columns = [
            Column("step"),
            Column("time", "Since training began.", "s", ",.0f"),
            Column("training loss", "The mean since the validation before."),
            Column("validation loss"),
            Column("validation score", "Higher is better."),
        ]
        rows = [
            [p.step, p.seconds, p.training_loss, p.validation_loss, p.validation_score]
            for p in self.outcome.history
        ]
        return [Table("", columns, rows)]

    def summary(self) -> list[str]:
        """Say how training went, and which weights were kept.

        Returns:
            The lines that `models train` prints below its table.
        """
        outcome = self.outcome
        lines = [
            f"Trained {outcome.parameters:,} parameters on {outcome.examples:,} examples in "
            f"{outcome.seconds / 60:.1f} minutes ({outcome.hardware_in_words()}), until "
            f"{outcome.stopped_by}.",
            f"The validation score is {self.facts.score_meaning}.",
        ]
        if outcome.compiled:
            lines.append("The step was compiled.")
        if outcome.replayed:
            lines.append("The step was replayed as a CUDA graph.")
        simulated = " (simulated data)" if self.facts.simulated else ""
        kept = (
            f"{self.path}: {self.record.model} from step {outcome.best_step:,}, with a validation "
            f"score of {outcome.validation_score:.3f}{simulated}."
        )
        return [*lines, *outcome.notes, kept]

    def to_json(self) -> dict[str, Any]:
        """Give what `models train --json` prints.

        Returns:
            The folder as `run`, the name of the `model`, and the fields of `outcome`.
        """
        return {"run": str(self.path), "model": self.record.model, **self.outcome.model_dump()}


def read_record(path: Path) -> Record | None:
    """The record of the run in a folder, or None if the folder holds no run."""
    return finished_replacement(path) or _read_own_record(path)


def finished_replacement(path: Path) -> Record | None:
    """The record of a replacement that has finished, but has not yet been moved into place.

    A replacement counts as the folder's run from the moment that it finishes. So the folder holds
    a whole run even if the move is interrupted.
    """
    record = _read_own_record(path / REPLACEMENT)
    return record if record and record.outcome else None


def _read_own_record(path: Path) -> Record | None:
    try:
        record = Record.model_validate_json((path / RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValidationError):
        raise RunError(f"{path / RECORD}: unreadable, or not written by sns-fast") from None
    if (record.format, record.format_version) != (FORMAT, FORMAT_VERSION):
        raise RunError(f"{path / RECORD}: of another format; upgrade sns-fast")
    return record


def write_record(path: Path, record: Record) -> None:
    """Write `run.json` into the folder `path`."""
    write_file(path / RECORD, record.model_dump_json(indent=1).encode())


def read_weights(path: Path, record: Record) -> Tensors:
    """The weights of the finished run in a folder, checked against its record's digest."""
    file = path / REPLACEMENT / WEIGHTS
    if not (file.exists() and finished_replacement(path)):
        file = path / WEIGHTS
    weights, _ = read_tensors(file)
    if record.weights_digest is not None and record.weights_digest != digest_of_tensors(weights):
        raise RunError(
            f"{file}: altered, or of another run: it does not match its digest in {RECORD}"
        )
    return weights


def load_weights(network: torch.nn.Module, weights: Tensors) -> str | None:
    """Put `weights` into a network. Return None, or a phrase that says why they do not fit."""
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        own = network.state_dict()
        for name, tensor in weights.items():
            if name not in own:
                return f"it has no {name}"
            if own[name].shape != tensor.shape:
                return f"{name} was {tuple(tensor.shape)}, and is {tuple(own[name].shape)}"
        for name in own:
            if name not in weights:
                return f"{name} is new"
        return str(error)
    return None


def read_tensors(path: Path) -> tuple[Tensors, dict[str, str]]:
    """The tensors of a safetensors file, and the text of its metadata."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {key: file.get_tensor(key).clone() for key in list(file.keys())}
            return tensors, file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as error:
        raise RunError(f"{path}: missing or damaged ({error})") from None


def write_tensors(path: Path, tensors: Tensors, **text: str) -> None:
    """Write a safetensors file, with `text` as its metadata."""
    plain = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
    write_file(path, safetensors.torch.save(plain, text or None))


def digest_of_tensors(tensors: Tensors, /, **text: str) -> str:
    """The SHA-256 of some text, and of the names, types, shapes and values of CPU tensors."""
    digest = hashlib.sha256(json.dumps(text, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def write_file(path: Path, data: bytes) -> None:
    """Write a file whole or not at all."""
    temporary = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        with suppress(OSError):
            temporary.unlink()
        raise RunError(f"{path}: cannot write: {error.strerror}") from None
