"""Write a run as one ONNX file."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx
import torch
from pydantic import BaseModel

from sns_fast.toolkit import Column, Output, PathName, Table
from sns_models.exporting.contents import Contents, Port
from sns_models.exporting.conversion import NotExportable, compare, convert
from sns_models.exporting.power import power_contents
from sns_models.exporting.waveforms import waveform_contents
from sns_models.finding import ModelLike
from sns_models.loading import load_run
from sns_models.networks.base import task_of
from sns_models.power.task import PowerTask
from sns_models.printable import Result
from sns_models.results import files_of_run
from sns_models.runs import Run, RunError
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.task import WaveformTask

_OLDEST_TORCH = "2.9"


class Export(BaseModel, Result):
    """The result of `export`: what the written file takes and gives."""

    file: str
    model: str
    bytes: int
    """The size of the file."""
    notes: list[str]
    labels: list[str]
    """The labels, in the order of the last axis of the outputs."""
    input: Port
    outputs: list[Port]
    differences: dict[str, float]
    """For each output, the largest difference between onnxruntime and torch, in its own unit."""

    def tables(self) -> list[Table]:
        """Describe the input and the outputs.

        Returns:
            One table, with the name, shape, unit and meaning of each.
        """
        columns = [Column("role"), Column("name"), Column("shape"), Column("unit"), Column("holds")]
        ports = [("input", self.input), *(("output", port) for port in self.outputs)]
        rows = [
            (role, port.name, " x ".join(map(str, port.shape)), port.unit, port.meaning)
            for role, port in ports
        ]
        return [Table("", columns, rows)]

    def summary(self) -> list[str]:
        """Give the labels, the result of the check, and the file's name and size.

        Returns:
            The lines that `models export` prints below its table.
        """
        largest = ", ".join(f"{value:.1g} in {name}" for name, value in self.differences.items())
        return [
            *self.notes,
            f"Labels, in order: {', '.join(self.labels)}.",
            f"In onnxruntime it differs from torch by at most {largest}.",
            f"Wrote {self.file} ({self.bytes / 1e6:.1f} MB). Its metadata entry 'input' says how "
            "to prepare the input.",
        ]


def export(
    run: PathName | Run, out: PathName, *, model: ModelLike | None = None, overwrite: bool = False
) -> Export:
    """Write a run as one ONNX file that takes any batch size, and check it against torch.

    The scaling and the thresholds are part of the graph, so it takes plain amperes or watts. The
    file's metadata has four entries of JSON. They are the `labels`, the `input` with the steps that
    prepare it, the `outputs`, and `details`, which holds numbers such as the thresholds.

    Args:
        run: A trained run, or its folder.
        out: The file, which ends in .onnx.
        model: For a run of your own network, its class or `FILE.py:CLASS`.
        overwrite: Replace a file there that is not an earlier export.

    Returns:
        The name, shape and unit of the file's input and of each output, its labels, and how far its
        answers are from torch's.

    Raises:
        RunError: If the network cannot be exported or fails the check. Nothing is written then.

    Examples:
        >>> import sns_models
        >>> config = {"training": {"batch_size": 8, "validation_examples": 16}}
        >>> run = sns_models.train("cold-small", "demo.zarr", "brief", config=config, steps=2)
        >>> exported = sns_models.export(run, "model.onnx")
        >>> exported.input.name, exported.input.shape, exported.input.unit
        ('current', ['batch', 20000], 'A')
        >>> [output.name for output in exported.outputs]
        ['probability', 'on', 'unknown']
    """
    if Path(out).suffix.lower() != ".onnx":
        raise RunError(f"{out}: a model is exported as .onnx")
    if torch.__version__ < _OLDEST_TORCH:
        raise RunError(f"exporting needs torch {_OLDEST_TORCH} or newer, not {torch.__version__}")
    run = load_run(run, model)
    inputs = files_of_run(run.path)
    output = Output(out, "models export", inputs=inputs, overwrite=overwrite, error=RunError)
    try:
        contents = _contents_of(run)
        graph = convert(contents)
        _add_metadata(graph, run, contents)
        data = graph.SerializeToString()
        differences = compare(data, contents)
    except NotExportable as error:
        raise RunError(f"{run.path}: cannot export {run.record.model}: {error}") from error
    output.write(data)
    notes = list(run.notes)
    if run.facts.simulated:
        notes.append("The model was trained on simulated data.")
    if isinstance(run.facts, WaveformFacts) and run.facts.taught:
        notes.append(
            f"The file holds the network alone. It lacks the {len(run.facts.taught)} device(s) "
            "that the run was taught, and any new labels of theirs: only `predict` uses those."
        )
    return Export(
        file=str(out),
        model=run.record.model,
        bytes=len(data),
        notes=notes,
        labels=contents.labels,
        input=contents.input,
        outputs=contents.outputs,
        differences=differences,
    )


def _contents_of(run: Run) -> Contents:
    if issubclass(task_of(run), WaveformTask):
        return waveform_contents(run)
    if issubclass(task_of(run), PowerTask):
        return power_contents(run)
    raise NotExportable("only models of waveforms and of household power have an exported form")


def _add_metadata(graph: onnx.ModelProto, run: Run, contents: Contents) -> None:
    entries: dict[str, Any] = {
        "labels": contents.labels,
        "input": contents.input.model_dump() | {"preparation": contents.preparation},
        "outputs": [port.model_dump() for port in contents.outputs],
        "details": {"model": run.record.model, "simulated": run.facts.simulated} | contents.details,
    }
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in entries.items()})
    graph.producer_name, graph.producer_version = "sns-fast", version("sns-fast")
