"""Names for arrays and quantities, and the grid that makes sums of currents exact."""

from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

PathName: TypeAlias = str | PathLike[str]

Float32Array: TypeAlias = NDArray[np.float32]
Float64Array: TypeAlias = NDArray[np.float64]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
"""Of either precision."""
ComplexArray: TypeAlias = NDArray[np.complexfloating[Any, Any]]
Int32Array: TypeAlias = NDArray[np.int32]
Int64Array: TypeAlias = NDArray[np.int64]
IntArray: TypeAlias = NDArray[np.integer[Any]]
"""Of any width, with or without a sign."""
UInt8Array: TypeAlias = NDArray[np.uint8]
UInt32Array: TypeAlias = NDArray[np.uint32]
UInt64Array: TypeAlias = NDArray[np.uint64]
BoolArray: TypeAlias = NDArray[np.bool_]
RecordArray: TypeAlias = NDArray[np.void]
"""Of a structured dtype, such as the loads of a recipe."""
Array: TypeAlias = NDArray[Any]
"""Only for code that takes arrays of any dtype."""

Amperes: TypeAlias = float
Volts: TypeAlias = float
Watts: TypeAlias = float
WattHours: TypeAlias = float
Hertz: TypeAlias = float
Radians: TypeAlias = float
Seconds: TypeAlias = float
Minutes: TypeAlias = float
Days: TypeAlias = float
Samples: TypeAlias = int
Cycles: TypeAlias = int
Bytes: TypeAlias = int

GRID: Amperes = 2.0**-13
"""Every stored current is a multiple of this."""

EXACT_LIMIT: Amperes = GRID * 2**24
"""Multiples of the grid add exactly in float32 up to here (2,048 A)."""
