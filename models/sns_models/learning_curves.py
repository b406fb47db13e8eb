"""The learning curves, with which the HTML report of every run ends."""

from matplotlib.figure import Figure

from sns_fast.toolkit import html, styled
from sns_models.runs import Outcome


def learning_section(outcome: Outcome) -> list[str]:
    """The parts of an HTML page that show how the run was trained."""
    training = (
        f"{outcome.parameters:,} parameters, trained for {outcome.steps:,} steps in "
        f"{outcome.seconds / 60:.1f} minutes ({outcome.hardware_in_words()}), until "
        f"{outcome.stopped_by}."
    )
    curves = html.image("Learning curves", _draw_learning(outcome))
    return [html.heading("Learning curves"), curves, html.paragraph(training)]


@styled
def _draw_learning(outcome: Outcome) -> Figure:
    history = outcome.history
    figure = Figure((8, 3), layout="constrained")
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
