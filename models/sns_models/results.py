"""The base classes of what `evaluate` and `predict` return, and how those results are saved."""

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import ClassVar, Self

from pydantic import BaseModel, PrivateAttr

from sns_fast.toolkit import Output, PathName, html
from sns_models.printable import Result
from sns_models.runs import LOGS, OUR_REPORT, RECORD, WEIGHTS, Outcome, Run, RunError

PICTURES = (".png", ".svg", ".pdf")


class Prediction(Result):
    """What a run finds in data that has no labels."""

    formats: ClassVar[tuple[str, ...]]
    """The suffixes of the files that it can be saved as."""
    notes: list[str]

    @abstractmethod
    def write(self, path: Path) -> None:
        """Write the file with no check of what it replaces. Users call `save`, which checks.

        Args:
            path: The file. Its suffix is one of `formats`.
        """

    @abstractmethod
    def inputs(self) -> list[object]:
        """List what the prediction was made from, so that `save` never replaces it.

        Returns:
            The paths of the input files.
        """

    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        """Save it as a table or a picture.

        Args:
            path: The file. Its suffix, one of `formats`, chooses the format.
            overwrite: Replace a file there that is not an earlier prediction.
        """
        with self.output(path, self.inputs(), overwrite).replacing() as temporary:
            self.write(temporary)

    @classmethod
    def output(cls, path: PathName, inputs: Iterable[object], overwrite: bool) -> Output:
        """Check that such a prediction may be written to a file, before the work is done.

        Args:
            path: The file. Its suffix must be one of `formats`.
            inputs: The files that must never be replaced.
            overwrite: Allow a file there that is not an earlier prediction to be replaced.

        Returns:
            The checked file, through which the prediction is then written.
        """
        if Path(path).suffix.lower() not in cls.formats:
            raise RunError(f"{path}: the result is written as one of {', '.join(cls.formats)}")
        return Output(path, "models predict", inputs=inputs, overwrite=overwrite, error=RunError)


class Scores(BaseModel, Result):
    """How well a run does on data that has labels."""

    model: str
    data: str
    """Where the scored data is."""
    split: str
    simulated: bool
    """Whether the scored data is simulated."""
    notes: list[str]
    """What a reader of the scores should know, as sentences."""
    report: str | None = None
    """The HTML file that it was last saved as."""
    _run: tuple[Path, Outcome] | None = PrivateAttr(None)

    @abstractmethod
    def sections(self, *, may_show_readings: bool) -> list[str]:
        """Build the body of the report.

        Args:
            may_show_readings: Whether the report may show a household's readings. It is False for
                a report in the run's folder, because people share that folder with others.

        Returns:
            The parts of the page, as HTML.
        """

    def of_run(self, run: Run) -> Self:
        """Remember the run that was scored, because its learning curves end the report.

        Args:
            run: The run.

        Returns:
            These same scores.
        """
        self._run = (run.path, run.outcome)
        return self

    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        """Save the report, one HTML file that needs nothing else.

        Args:
            path: The file, which ends in .html.
            overwrite: Replace a file there that is not an earlier report.
        """
        from sns_models.learning_curves import learning_section  # Matplotlib is slow to import.

        if self._run is None:
            raise RunError(f"{path}: only the scores that `evaluate` returns have a report")
        folder, outcome = self._run
        output = report_output(path, folder, self.data, overwrite)
        parts = self.sections(may_show_readings=not _lies_in(path, folder))
        title = f"{self.model} on {PurePath(self.data).name} ({self.split})"
        output.write(html.page(title, [*parts, *learning_section(outcome)]).encode())
        self.report = str(output.path)

    def __eq__(self, other: object) -> bool:
        """Compare only the fields, and not the private data that is kept for the report."""
        return type(other) is type(self) and vars(other) == vars(self)


def files_of_run(folder: Path) -> list[Path]:
    """The files of a run, which no result may replace."""
    return [folder / RECORD, folder / WEIGHTS, folder / LOGS]


def report_output(path: PathName, folder: Path, data: str, overwrite: bool) -> Output:
    """Check that a report on the run in `folder` may be written to `path`."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise RunError(f"{path}: a report is written as .html")
    return Output(
        path,
        "models evaluate",
        inputs=[*files_of_run(folder), data],
        overwrite=overwrite,
        looks_ours=OUR_REPORT.fullmatch if _lies_in(path, folder) else None,
        error=RunError,
    )


def _lies_in(path: PathName, folder: Path) -> bool:
    return Path(path).resolve().is_relative_to(folder.resolve())
