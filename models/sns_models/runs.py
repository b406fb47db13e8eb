"""The run folder: JSON and safetensors only, so that loading one never runs code from it."""

import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError

from sns_fast import SnsError
from sns_fast.toolkit import PathName
from sns_models.config import RunConfig, load_run_config
from sns_models.networks.base import Network
from sns_models.registry import find_model

FORMAT = "sns-models"
FORMAT_VERSION = 1
RECORD, WEIGHTS, CHECKPOINT, LOGS = (
    "run.json",
    "weights.safetensors",
    "checkpoint.safetensors",
    "logs",
)


class RunError(SnsError):
    """A run folder cannot be read or written, or does not fit the data."""


class Point(BaseModel):
    """One validation."""

    step: int
    seconds: float
    learning_rate: float
    training_loss: float
    validation_loss: float
    validation_score: float


class Outcome(BaseModel):
    """How training went."""

    parameters: int
    steps: int
    examples: int
    seconds: float
    waited: float
    """The share of those seconds spent waiting for data."""
    hardware: str
    stopped_by: str
    best_step: int
    validation_score: float
    thresholds: dict[str, float]
    history: list[Point]


class Record(BaseModel):
    """The contents of `run.json`."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    model: str
    config: dict[str, Any]
    data: str
    data_digest: str
    facts: dict[str, Any]
    versions: dict[str, str]
    outcome: Outcome | None = None
    """None until training has finished."""


@dataclass(frozen=True)
class Run:
    """A trained network, in evaluation mode on the CPU, and all that is known of it."""

    path: Path
    record: Record
    outcome: Outcome
    config: RunConfig
    facts: Any
    network: Network


def load_run(run: PathName) -> Run:
    """Load a finished run."""
    path = Path(run)
    if (record := read_record(path)) is None:
        raise RunError(f"{path}: not a run folder (no {RECORD} of ours)")
    if record.outcome is None:
        raise RunError(f"{path}: training is unfinished; run the command that began it again")
    config = load_run_config(record.model, record.config)
    kind = find_model(record.model).load()
    try:
        facts = kind.task.Facts.model_validate(record.facts)
        network = kind(config.network, facts)
        network.load_state_dict(read_tensors(path / WEIGHTS)[0])
    except (ValidationError, RuntimeError):
        raise RunError(f"{path}: {RECORD} is damaged, or does not belong to {WEIGHTS}") from None
    return Run(path, record, record.outcome, config, facts, network.eval())


def read_record(path: Path) -> Record | None:
    """The record in a folder; None if it has none."""
    try:
        record = Record.model_validate_json((path / RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValidationError):
        raise RunError(f"{path / RECORD}: unreadable, or not written by sns-fast") from None
    if (record.format, record.format_version) != (FORMAT, FORMAT_VERSION):
        raise RunError(f"{path / RECORD}: of another format; upgrade sns-fast")
    return record


def read_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """The tensors of a safetensors file, and its text."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            return {key: file.get_tensor(key).clone() for key in list(file.keys())}, file.metadata()
    except (OSError, safetensors.SafetensorError) as error:
        raise RunError(f"{path}: missing or damaged ({error})") from None


def write_tensors(path: Path, tensors: dict[str, torch.Tensor], **text: str) -> None:
    plain = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
    write_file(path, safetensors.torch.save(plain, text or None))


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
