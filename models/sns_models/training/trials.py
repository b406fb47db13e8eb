"""What `tune` returns: the trials of a study, and the table that ranks them."""

from typing import Any

from pydantic import BaseModel

from sns_fast.toolkit import Column, Table
from sns_models.printable import Result

_LISTED_TRIALS = 10


class Trial(BaseModel):
    """One trial that has ended."""

    number: int
    pruned: bool
    """Whether it was stopped early, or failed."""
    validations: int
    """How many validations it reached."""
    score: float | None
    """Its score on the validation data, or None if it failed. Higher is better."""
    settings: dict[str, Any]
    """The values that were drawn for it, in the tables "network" and "training"."""


class Tuning(BaseModel, Result):
    """The result of `tune`: a study, as far as it has got."""

    best: Trial
    """The best of the trials that ran to their end."""
    best_config: str
    """The path of a file with its settings, which `train` takes as its `config`."""
    trials: list[Trial]
    """All the trials that have ended, in the order of their numbers."""

    def tables(self) -> list[Table]:
        """Rank the trials.

        Returns:
            One table, with the score and the settings of each of the ten best trials.
        """
        listed = sorted(self.trials, key=_rank)[:_LISTED_TRIALS]
        # A network's `suggest` may draw a setting in some trials only.
        keys = dict.fromkeys(
            (table, key)
            for table in self.best.settings
            for trial in listed
            for key in trial.settings[table]
        )
        columns = [
            Column("trial"),
            Column("validations", "How far it got before it ended or was cut short."),
            Column("score", "On validation data; higher is better."),
            *(Column(key, right=True) for _, key in keys),
        ]
        rows = []
        for trial in listed:
            tried = [_format(trial.settings[table].get(key)) for table, key in keys]
            rows.append([trial.number, trial.validations, trial.score, *tried])
        return [Table("", columns, rows)]

    def summary(self) -> list[str]:
        """Count the trials, and say how to train with the best settings.

        Returns:
            The lines that `models tune` prints below its table.
        """
        pruned = [trial for trial in self.trials if trial.pruned]
        return [
            f"{len(self.trials)} trials, {len(pruned)} of them cut short. Train the best with:",
            f"  --config {self.best_config}",
        ]


def _rank(trial: Trial) -> tuple[bool, bool, float]:
    """Finished trials come first, then pruned ones, then failed ones, each by falling score."""
    return trial.pruned, trial.score is None, -(trial.score or 0)


def _format(setting: object) -> str | None:
    if setting is None:
        return None
    return f"{setting:.3g}" if isinstance(setting, float) else str(setting)
