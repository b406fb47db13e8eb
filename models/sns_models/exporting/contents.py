"""What goes into an exported file, for any kind of model."""

from dataclasses import dataclass
from typing import Any

import torch
from pydantic import BaseModel

BATCH = "batch"
"""The name of the batch size, which is the only size that an exported model leaves open."""
PROBES = 16
"""How many inputs the file is checked on."""


class Port(BaseModel):
    """An input or an output of an exported model."""

    name: str
    shape: list[int | str]
    dtype: str = "float32"
    unit: str = ""
    meaning: str


@dataclass(frozen=True)
class Contents:
    """A network with its scaling and thresholds, and the words that describe it."""

    module: torch.nn.Module
    """It maps the input to a tuple of the outputs."""
    input: Port
    preparation: list[str]
    """The steps from a meter's readings to the input."""
    outputs: list[Port]
    labels: list[str]
    details: dict[str, Any]
    """The numbers that the words mention, for programs to read."""
    probes: torch.Tensor
    """`PROBES` made-up inputs, on which the file's answers are compared with torch's."""
