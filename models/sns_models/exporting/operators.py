"""ONNX forms of the operators that torch's exporter lacks, or writes badly."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir
import torch
from onnxscript import opset18

from sns_fast.toolkit import Samples

OPSET = 18
_LONGEST_BY_MATRIX: Samples = 1024  # The matrix then takes 4 MB.


def _real_fft(values: Any, dim: Sequence[int], normalization: int, onesided: bool) -> Any:
    """The spectrum, with its real and imaginary parts along a new last axis.

    onnxruntime's DFT is slow unless its length is a power of two, and in float32 it loses the small
    harmonics. So a short one is a product with a matrix, and a long one is done in float64.
    """
    rank = len(values.shape)
    if len(dim) != 1:
        raise NotImplementedError("only a Fourier transform along one axis can be exported")
    axis = dim[0] % rank
    samples = values.shape[axis]
    # Torch's codes 0, 1 and 2 divide by 1, by the square root of the length, and by the length.
    scale = samples ** (-normalization / 2)
    if axis == rank - 1 and samples <= _LONGEST_BY_MATRIX:
        spectra = scale * (np.fft.rfft if onesided else np.fft.fft)(np.eye(samples))
        matrix = onnx_ir.tensor(spectra.astype(np.complex64).view(np.float32))
        parts = opset18.MatMul(values, opset18.CastLike(opset18.Constant(value=matrix), values))
        # In a new shape, 0 keeps a size as it is.
        return opset18.Reshape(parts, [0] * axis + [spectra.shape[1], 2])
    precise = opset18.Cast(opset18.Unsqueeze(values, [-1]), to=onnx_ir.DataType.DOUBLE)
    spectrum = opset18.DFT(precise, axis=axis, onesided=int(onesided))
    return opset18.Mul(opset18.CastLike(spectrum, values), scale)


def _is_negative(values: Any) -> Any:
    return opset18.Less(values, 0.0)


TRANSLATIONS: dict[Callable[..., Any], Any] = {
    torch.ops.aten._fft_r2c.default: _real_fft,
    torch.ops.prims.signbit.default: _is_negative,  # `torch.copysign` needs this.
}
