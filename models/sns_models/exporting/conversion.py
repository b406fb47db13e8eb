"""Convert a torch module to ONNX, and check that both give the same answers."""

import copy
import logging
import sys
import warnings
from collections.abc import Iterator, Sized
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from sns_fast.toolkit import FloatArray
from sns_models.exporting.contents import BATCH, Contents, Port
from sns_models.exporting.operators import OPSET, TRANSLATIONS
from sns_models.exporting.recurrent import replace_recurrent_layers

_TRACED_ROWS = 3  # Torch would take a batch size of 0 or 1 for a constant.
# The largest difference that is allowed in an output, by its unit. A probability has no unit.
_TOLERANCES = {"": 1e-3, "W": 1.0}
# This many rows may differ by more. Where a network ranks two values that are nearly equal,
# rounding decides their order, and that changes the whole row.
_TIED_ROWS = 2


class NotExportable(Exception):
    """A network cannot be exported. The message gives the reason, as the end of a sentence."""


def convert(contents: Contents) -> onnx.ModelProto:
    """Convert the module to an ONNX model that takes any batch size."""
    module = copy.deepcopy(contents.module).eval()
    replace_recurrent_layers(module)
    with torch.no_grad(), _quiet():
        try:
            program = torch.onnx.export(
                _trace(module, contents.probes[:_TRACED_ROWS]),
                dynamo=True,
                dynamic_shapes=({0: BATCH},),
                input_names=[contents.input.name],
                output_names=[port.name for port in contents.outputs],
                opset_version=OPSET,
                custom_translation_table=TRANSLATIONS,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise NotExportable(f"ONNX has no form for it: {_first_cause(error)}") from error
    assert program is not None
    # Torch notes each operator's source file, which would give away the user's folders.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto


def compare(model: bytes, contents: Contents) -> dict[str, float]:
    """Run the model in onnxruntime, and compare its answers with torch's.

    The first probe is one batch and the others are a second, so that two batch sizes are checked.

    Returns:
        For each output that is a number, its largest difference, in its own unit.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # It need not log its errors, since it also raises them.
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        batches = np.split(contents.probes.numpy(), [1])
        parts = [session.run(None, {contents.input.name: batch}) for batch in batches]
    except Exception as error:  # Its error classes have no other common base.
        raise NotExportable(f"onnxruntime cannot run it: {_first_cause(error)}") from error
    with torch.no_grad():
        expected = [output.numpy() for output in contents.module(contents.probes)]
    found = [np.concatenate(batches) for batches in zip(*parts, strict=True)]
    # Boolean outputs are not compared, because the least rounding can flip one at its threshold.
    return {
        port.name: _largest_difference(port, of_torch, of_onnx)
        for port, of_torch, of_onnx in zip(contents.outputs, expected, found, strict=True)
        if port.dtype != "bool"
    }


def _largest_difference(port: Port, expected: FloatArray, found: FloatArray) -> float:
    by_row = np.abs(found - expected).reshape(len(expected), -1).max(axis=1)
    if not np.isfinite(by_row).all():
        raise NotExportable(f"its output {port.name} is not finite")
    wrong = by_row > _TOLERANCES[port.unit]
    if wrong.sum() > _TIED_ROWS:
        raise NotExportable(
            f"its output {port.name} differs from torch's by up to {by_row.max():.3g}, in "
            f"{wrong.sum()} of {len(wrong)} rows"
        )
    return float(by_row.max())


def _trace(module: torch.nn.Module, example: torch.Tensor) -> torch.export.ExportedProgram:
    try:
        with _len_left_open(module):
            shapes = ({0: torch.export.Dim(BATCH)},)
            return torch.export.export(module, (example,), dynamic_shapes=shapes)
    except Exception as error:  # A user's network can raise anything.
        raise NotExportable(
            "torch cannot trace it. Its forward must not branch on a tensor's values or on the "
            f"batch size, nor leave torch. torch says: {_first_cause(error)}"
        ) from error


@contextmanager
def _len_left_open(module: torch.nn.Module) -> Iterator[None]:
    """Let the code of the module's layers call `len` on a batch while it is traced.

    Python's own `len` must return an int, which would make the batch size a constant of the graph.
    """

    def length(value: Sized) -> int:
        return value.shape[0] if isinstance(value, torch.Tensor) else len(value)

    names = {type(layer).__module__ for layer in module.modules()}
    with ExitStack() as patches:
        for name in names & sys.modules.keys():
            if not name.startswith("torch."):
                patches.enter_context(patch.object(sys.modules[name], "len", length, create=True))
        yield


def _first_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the exporter's logs and warnings about its own workings, on which no user can act."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
