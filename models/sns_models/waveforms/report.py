"""An evaluation as one HTML file that needs nothing else."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import PurePath

from matplotlib.figure import Figure

from sns_models.runs import Run
from sns_models.waveforms import figures
from sns_models.waveforms.evaluation import Evaluation

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0 }
th, td { padding: .15rem .9rem; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
img { width: 100% }
"""


def render_report(result: Evaluation, run: Run) -> str:
    outcome = run.outcome
    title = escape(f"{result.model} on {PurePath(result.data).name} ({result.split})")
    headline = [result.f1, result.f1_over_w, result.macro_f1, result.baseline_f1, result.examples]
    training = (
        f"{outcome.parameters:,} parameters, trained for {outcome.steps:,} steps in "
        f"{outcome.seconds / 60:.1f} minutes ({outcome.hardware}), until {outcome.stopped_by}."
    )
    by_w = ([w, s.examples, s.f1, s.baseline_f1] for w, s in result.by_w.items())
    by_label = ([name, s.support, s.f1, s.rms] for name, s in result.labels.items())
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>',
        f"<style>{_STYLE}</style><h1>{title}</h1>",
        _table(
            ["Weighted mean F1", "Mean over w", "Macro F1", "Everything on", "Examples"], [headline]
        ),
        f"<p>The threshold, {result.threshold:.2f}, was tuned on validation data.</p>",
        *(f"<p>{escape(note)}</p>" for note in result.notes),
        _figure("By the number of loads", figures.draw_by_loads(result)),
        _table(["w", "Examples", "F1", "Everything on"], by_w),
        _figure("The labels with the least current", figures.draw_quietest(result)),
        _figure("By label", figures.draw_by_label(result)),
        _table(["Label", "Support", "F1", "RMS current (A)"], by_label),
        _figure("Learning curves", figures.draw_learning(outcome.history, outcome.best_step)),
        f"<p>{escape(training)}</p></html>",
    ]
    return "\n".join(parts)


def _figure(title: str, figure: Figure) -> str:
    data = base64.b64encode(figures.picture(figure, "png")).decode()
    return f'<h2>{title}</h2><img alt="{title}" src="data:image/png;base64,{data}">'


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def text(cell: object) -> str:
        if isinstance(cell, float | int):
            return f"{cell:.3f}" if isinstance(cell, float) else f"{cell:,}"
        return "" if cell is None else escape(str(cell))

    head = "".join(f"<th>{column}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(f'<td>{text(c)}</td>' for c in row)}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"
