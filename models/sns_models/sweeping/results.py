"""What `sweep` returns."""

from dataclasses import replace

from pydantic import BaseModel

from sns_fast.toolkit import Table, markdown_text, to_csv, to_latex, to_markdown
from sns_models.sweeping import tables
from sns_models.sweeping.rows import Cell, Mean

CSV = "summary.csv"
MARKDOWN = "summary.md"
LATEX = "summary.tex"
SCORES = "scores.json"
HEADING = "Comparison of models"


class Sweep(BaseModel):
    """The result of `sweep`: the scores of all runs, their means, and the files that it wrote."""

    cells: list[Cell]
    """Each run with its scores."""
    means: list[Mean]
    """The mean of each score over seeds and folds, as in `summary.csv`."""
    caption: str
    """What the means are taken over, and whether the data is simulated."""
    notes: list[str]
    """What a reader of the scores should know, such as which devices were never tested."""
    tables: str
    """The thresholding paper's tables in Markdown. It is empty without that paper's grid."""
    files: list[str]
    """The paths of the files that were written."""

    def comparison(self) -> list[Table]:
        """Give the tables of `summary.md` and `summary.tex`.

        Returns:
            Tables with a column for each model. An F1 lies between 0 and 1, and an MAE is in watts.
        """
        if any(mean.houses is None for mean in self.means):
            return tables.of_mixtures(self.means)
        return tables.of_houses(self.means)

    def contents(self) -> dict[str, bytes]:
        """Build the files that every sweep writes.

        Returns:
            The bytes of each file, by its name.
        """
        comparison = self.comparison()
        markdown = [f"# {HEADING}\n", markdown_text(self.caption) + "\n"]
        markdown += [to_markdown(table, level=2) for table in comparison]
        markdown += [markdown_text(note) + "\n" for note in self.notes]
        latex = [f"% {HEADING}. Use it with \\input; it needs no package.\n"]
        latex += [to_latex(replace(table, notes=[self.caption])) for table in comparison]
        texts = {
            CSV: to_csv(tables.every_mean(self.means)),
            MARKDOWN: "\n".join(markdown),
            LATEX: "\n".join(latex),
            SCORES: self.model_dump_json(include={"cells"}),
        }
        return {name: text.encode() for name, text in texts.items()}
