"""The checkpoint, one safetensors file that holds all that a run needs to resume."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sns_models.runs import RunError, Tensors, digest_of_tensors, read_tensors, write_tensors
from sns_models.training.schedule import State


@dataclass(frozen=True)
class Checkpoint:
    """The state of a run between two steps.

    It holds no state of a random generator, because a step's examples and random draws follow from
    the step's number.
    """

    state: State
    network: Tensors
    best: Tensors
    """The weights that the run would keep if it ended now."""
    moments: dict[int, Tensors]
    """The optimiser's state for each parameter."""
    scaler: dict[str, Any]
    """The state of float16's gradient scaling. It is empty in any other precision."""

    def write(self, path: Path) -> None:
        parts = {"network": self.network, "best": self.best}
        parts |= {f"optimizer/{index}": moments for index, moments in self.moments.items()}
        tensors: Tensors = {}
        for part, named in parts.items():
            for name, tensor in named.items():
                tensors[f"{part}/{name}"] = tensor
        text = {"state": self.state.model_dump_json(), "scaler": json.dumps(self.scaler)}
        write_tensors(path, tensors, **text, digest=digest_of_tensors(tensors, **text))

    @classmethod
    def read(cls, path: Path) -> Self:
        tensors, text = read_tensors(path)
        # The first release wrote the state alone, with no digest.
        if text.keys() != {"state"}:
            digest = text.pop("digest", "")
            if digest != digest_of_tensors(tensors, **text):
                raise RunError(f"{path}: damaged: it does not match its digest")
        parts: dict[str, Tensors] = {"network": {}, "best": {}}
        for key, tensor in tensors.items():
            part, _, name = key.rpartition("/")
            parts.setdefault(part, {})[name] = tensor
        try:
            return cls(
                State.model_validate_json(text["state"]),
                parts.pop("network"),
                parts.pop("best"),
                {int(part.removeprefix("optimizer/")): named for part, named in parts.items()},
                json.loads(text.get("scaler", "{}")),
            )
        except ValueError:
            raise RunError(f"{path}: damaged, or not a checkpoint") from None
