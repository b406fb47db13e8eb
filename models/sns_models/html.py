"""A report as one HTML file that needs nothing else, and in which all text stays text."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

from matplotlib.figure import Figure

from sns_fast.toolkit import styled
from sns_models.runs import Outcome, Run

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0 }
th, td { padding: .15rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
img { width: 100% }
"""


def page(title: str, parts: Iterable[str], run: Run) -> str:
    """`parts` under a title, and then how the run was trained."""
    outcome = run.outcome
    training = (
        f"{outcome.parameters:,} parameters, trained for {outcome.steps:,} steps in "
        f"{outcome.seconds / 60:.1f} minutes ({outcome.hardware}), until {outcome.stopped_by}."
    )
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
    learning = [heading("Learning curves"), image("Learning curves", _draw_learning(outcome))]
    return "\n".join(
        [
            head,
            f"<style>{_STYLE}</style><h1>{escape(title)}</h1>",
            *parts,
            *learning,
            paragraph(training),
        ]
    )


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def image(description: str, figure: Figure) -> str:
    data = base64.b64encode(picture(figure, "png")).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def text(cell: object) -> str:
        if isinstance(cell, float | int):
            return f"{cell:.3f}" if isinstance(cell, float) else f"{cell:,}"
        return "" if cell is None else escape(str(cell))

    head = "".join(f"<th>{text(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(f'<td>{text(c)}</td>' for c in row)}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def picture(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=120)
    return buffer.getvalue()


@styled
def _draw_learning(outcome: Outcome) -> Figure:
    figure, history = Figure((8, 3), layout="constrained"), outcome.history
    losses, scores = figure.subplots(1, 2)
    steps = [point.step for point in history]
    losses.plot(steps, [point.training_loss for point in history], ".-", label="training")
    losses.plot(steps, [point.validation_loss for point in history], ".-", label="validation")
    losses.set(xlabel="step", ylabel="loss", ylim=(0, None))
    losses.legend(frameon=False)
    scores.plot(steps, [point.validation_score for point in history], ".-", color="C1")
    scores.axvline(outcome.best_step, color="grey", linestyle=":", label="the checkpoint kept")
    scores.set(xlabel="step", ylabel="validation score")
    scores.legend(frameon=False, loc="lower right")
    return figure
