"""Teach a run the devices of one home."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sns_fast.toolkit import Column, PathName, Progress, Table, silent
from sns_models import runs
from sns_models.finding import ModelLike
from sns_models.loading import load_run
from sns_models.runs import Record, Run, RunError
from sns_models.training.folder import alone_in, move_replacement_in
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.rows import tenths
from sns_models.waveforms.teaching import teach

_COLUMNS = [
    Column("label"),
    Column("device", "As the source names it."),
    Column("recordings"),
    Column("levels", "The different currents that it was seen to draw."),
    Column("power", "At its usual level.", "W", ",.1f"),
    Column("new label", "Whether the network was trained without it."),
]


@dataclass(frozen=True)
class AdaptedRun(Run):
    """A run that knows the devices of one home. They are in `facts.taught`."""

    left_out: tuple[str, ...] = ()
    """A sentence for each recording that taught nothing."""

    def tables(self) -> list[Table]:
        """Give the table that the run prints.

        Returns:
            One table, with a row for each taught device.
        """
        rows = []
        for device in self._devices():
            device["new_label"] = "yes" if device["new_label"] else ""
            rows.append(list(device.values()))
        return [Table("", _COLUMNS, rows)]

    def summary(self) -> list[str]:
        """Give the sentences under the table.

        Returns:
            The notes, and how many devices the run knows.
        """
        known = f"{len(self._devices())} device(s) of this home"
        return [*self.notes, *self.left_out, f"{self.path}: {self.record.model}, with {known}."]

    def to_json(self) -> dict[str, Any]:
        """Give what `models adapt --json` prints.

        Returns:
            The run's path and model, its notes, and each device with its usual watts.
        """
        return {
            "run": str(self.path),
            "model": self.record.model,
            "devices": self._devices(),
            "notes": [*self.notes, *self.left_out],
        }

    def _devices(self) -> list[dict[str, Any]]:
        facts = self.facts_as(WaveformFacts)
        return [
            {
                "label": device.label,
                "device": device.device,
                "recordings": len(device.signatures),
                "levels": len(device.states),
                "watts": tenths(device.states[0][0] * facts.normalization.voltage / 2),
                "new_label": device.label not in facts.labels,
            }
            for device in facts.taught
        ]


def adapt(
    run: PathName | Run,
    sources: Any,
    out: PathName,
    *,
    model: ModelLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> AdaptedRun:
    """Teach a waveform model the devices of one home, and write the result as a run.

    The run remembers the levels that each device draws, and `predict` looks for those first. The
    network's weights stay as they are, so nothing is forgotten. An adapted run can be taught more.

    Args:
        run: A trained run, or its folder.
        sources: A recording or two of each device, as `sns_fast.normalize` takes them: a manifest,
            a folder, or `sns_fast.Recording`s. A manifest may give the `start` and `end` of a
            device's run within a recording of the whole home. Labels may be new to the run.
        out: The folder of the new run.
        model: For a run of your own network: its class, or `FILE.py:CLASS`.
        overwrite: Replace a run that is already in `out`.
        progress: Called with a stage, the units done and the units in all.

    Returns:
        The new run, which also prints as a table of its devices.

    Examples:
        >>> import numpy as np
        >>> import sns_fast
        >>> import sns_models
        >>> voltage = 311 * np.cos(2 * np.pi * 50 * np.arange(8000) / 4000)
        >>> sauna = sns_fast.Recording(voltage, voltage / 12, 4000, label="sauna")
        >>> mine = sns_models.adapt("run", [sauna], "my-home")
        >>> [device.label for device in mine.facts.taught]
        ['sauna']
    """
    run, path = load_run(run, model), Path(out)
    if not isinstance(run.facts, WaveformFacts):
        raise RunError(f"{run.path}: only a model on waveforms can be adapted")
    if sources is None:
        raise RunError(f"{run.path}: adapting needs recordings of the home's devices")
    if runs.read_record(path) is not None and not overwrite:
        raise RunError(f"{path}: holds a run; choose another path, or replace it with --overwrite")
    taught, left_out = teach(run.facts, sources, progress)
    if not taught:
        raise RunError(f"{run.path}: no recording taught it anything. {' '.join(left_out)}")
    facts = run.facts.model_copy(update={"taught": taught})
    stored = run.record.facts | {"taught": [device.model_dump() for device in taught]}
    record = run.record.model_copy(update={"facts": stored})
    with alone_in(path):
        _write(run, record, path)
    return AdaptedRun(
        path, record, run.outcome, run.config, facts, run.network, run.notes, tuple(left_out)
    )


def _write(run: Run, record: Record, path: Path) -> None:
    """Write the run. If this is cut short, the folder holds the old run or the new one."""
    move_replacement_in(path)
    if path.resolve() == run.path.resolve():
        runs.write_record(path, record)
        return
    weights = runs.read_weights(run.path, run.record)
    if runs.read_record(path) is None:
        # An unfinished record marks the folder as ours, should the rest fail.
        runs.write_record(path, record.model_copy(update={"outcome": None}))
    runs.write_tensors(path / runs.REPLACEMENT / runs.WEIGHTS, weights)
    runs.write_record(path / runs.REPLACEMENT, record)
    move_replacement_in(path)
