"""A sweep's folder: the settings that all its runs share, and the files of its results."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from sns_fast.toolkit import Output
from sns_models.config import differences_from_stored
from sns_models.runs import RunError
from sns_models.sweeping.grid import ComparedModel
from sns_models.sweeping.results import HEADING

_RECORD = "sweep.json"

# This pattern recognises a sweep's files by how they begin, even after the folder has been copied.
_OUR_BEGINNING = re.compile(
    rb"(The data is simulated.\s+)?(### Table \d+: |The paper's tables need)"
    rb'|\{"cells":|\{"data_digest":|\x89PNG.{0,60}Matplotlib|model,method,weight,houses,'
    rb"|[#%] " + HEADING.encode(),
    re.DOTALL,
)


class _Model(BaseModel):
    config: dict[str, Any]
    """The model's config before the sweep sets its seed, fold, method and weight."""
    code: str | None
    """The digest of the code of a model from outside the zoo."""


class _Record(BaseModel):
    """The contents of `sweep.json`."""

    data_digest: str
    folds: int | None
    models: dict[str, _Model]
    """The models that have finished a run in this folder."""


class Folder:
    """The folder that a sweep writes into."""

    def __init__(self, path: Path, inputs: list[object], overwrite: bool) -> None:
        self.path, self.overwrite, self._inputs = path, overwrite, inputs
        self._record = _Record(data_digest="", folds=None, models={})
        self._wanted: dict[str, _Model] = {}

    def output(self, name: str) -> Output:
        """Check that the file `name` may be written, and give the means to write it."""
        return Output(
            self.path / name,
            "models sweep",
            inputs=self._inputs,
            overwrite=self.overwrite,
            looks_ours=_OUR_BEGINNING.match,
            error=RunError,
        )

    def check(self, digest: str, folds: int | None, compared: list[ComparedModel]) -> None:
        """Refuse a sweep that would mix its runs with those of another experiment."""
        self.output(_RECORD)
        for model in compared:
            source = model.found.source
            self._wanted[model.found.name] = _Model(
                config=model.config.model_dump(mode="json"),
                code=source.digest if source else None,
            )
        self._record = _Record(data_digest=digest, folds=folds, models={})
        existing = None if self.overwrite else self._read()
        if existing is None:
            return
        found = []
        if existing.data_digest != digest:
            found.append("it was begun on other data")
        if existing.folds != folds:
            found.append(f"it has {existing.folds or 'no'} folds")
        for model in compared:
            name = model.found.name
            if stored := existing.models.get(name):
                changes = differences_from_stored(model.found, stored.config, model.config)
                found += [f"for {name}, {change}" for change in changes]
                if stored.code != self._wanted[name].code:
                    found.append(f"the code of {name} has changed")
        if found:
            raise RunError(
                f"{self.path}: holds another sweep ({'; '.join(found)}); choose another path, or "
                "replace it with --overwrite"
            )
        self._record = existing

    def record(self, model: str) -> None:
        """Store a model's settings after its first run. Until then, the user may correct them."""
        if model not in self._record.models:
            self._record.models[model] = self._wanted[model]
            self.output(_RECORD).write(self._record.model_dump_json().encode())

    def _read(self) -> _Record | None:
        path = self.path / _RECORD
        try:
            return _Record.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):
            raise RunError(f"{path}: unreadable; replace it with --overwrite") from None
