"""The learning rate, when to validate, and when to stop."""

import math

from pydantic import BaseModel

from sns_fast.toolkit import Seconds
from sns_models.runs import Point
from sns_models.settings import Training

VALIDATIONS = 10
"""How often a run with a budget of steps or minutes is validated."""
# The learning rate warms up during this share of the budget.
_WARM_UP = 0.03
# The steps get this share of a budget of minutes. The rest is for tuning thresholds and saving.
_TRAINING_SHARE = 0.95
# One validation may cost this share of the budget.
_VALIDATION_SHARE = 0.006
_FEWEST_VALIDATED = 128
# The last validation, which tunes the thresholds, has this many times the examples of the others.
_FINAL_FACTOR = 4


class State(BaseModel):
    """All that a resumed run needs beside its tensors."""

    step: int = 0
    seconds: Seconds = 0
    startup: Seconds = 0
    """The time until the first step had ended."""
    waited: Seconds = 0
    """The time that was spent waiting for batches."""
    losses: list[float] = [0, 0]
    """The sum and the number of the training losses since the last validation."""
    validated: int | None = None
    """The number of examples in a validation. The first fixes it, so that the scores compare."""
    history: list[Point] = []
    stopped_by: str | None = None
    replayed: bool = False
    compiled: bool = False
    notes: list[str] = []
    """`replayed`, `compiled` and `notes` say how the steps ran, as they do in `Outcome`."""

    @property
    def best(self) -> Point:
        """The validation with the highest score. Of equal ones, it is the first."""
        return max(self.history, key=lambda point: point.validation_score)


class Schedule:
    """The course of a run, which is of one of two kinds.

    With a budget of `minutes` or `steps`, the learning rate warms up, stays level, and falls to
    zero at the end of the budget. Without one, the run goes by epochs, as in the COLD paper. It is
    validated after each epoch, and the rate is halved when the validation loss stops improving.
    """

    def __init__(self, settings: Training, steps_to_an_epoch: int) -> None:
        self.settings, self.steps_to_an_epoch = settings, steps_to_an_epoch
        self.has_budget = bool(settings.minutes or settings.steps)

    def fraction(self, state: State) -> float:
        """The share of the run that is done. It is 1 or more at the end."""
        if not self.has_budget:
            return state.step / (self.settings.epochs * self.steps_to_an_epoch)
        of_steps = state.step / self.settings.steps if self.settings.steps else 0.0
        if not self.settings.minutes:
            return of_steps
        seconds = 60 * _TRAINING_SHARE * self.settings.minutes - state.startup
        of_time = (state.seconds - state.startup) / seconds if seconds > 0 else 1
        return max(of_steps, of_time)

    def learning_rate(self, state: State) -> float:
        """The learning rate of the next step."""
        rate = self.settings.learning_rate
        if self.has_budget:
            spent = min(self.fraction(state), 1)
            rising = 0.05 + spent / _WARM_UP
            falling = 1.5 * (1 - spent)  # This is below 1 in the last two thirds of the run.
            return rate * min(rising, 1, falling)
        lowest_loss, stalled = math.inf, 0
        for point in state.history:
            stalled = 0 if point.validation_loss < lowest_loss else stalled + 1
            lowest_loss = min(lowest_loss, point.validation_loss)
            if stalled == self.settings.halve_after:
                rate /= 2
                stalled = 0
        return rate

    def validation_is_due(self, state: State) -> bool:
        if not self.has_budget:
            return state.step % self.steps_to_an_epoch == 0
        return self.fraction(state) >= min((len(state.history) + 1) / VALIDATIONS, 1)

    def validation_size(self, state: State) -> int:
        """How many examples a validation can afford. Each costs a third of a training example."""
        settings = self.settings
        # The budget is counted in training examples.
        budget = (settings.steps or math.inf) * settings.batch_size
        if settings.minutes:
            speed = state.step * settings.batch_size / max(state.seconds - state.startup, 1)
            budget = min(budget, 60 * settings.minutes * speed)
        allowed = max(3 * _VALIDATION_SHARE * budget, _FEWEST_VALIDATED)
        return int(min(allowed, settings.validation_examples))

    def final_validation_size(self, state: State) -> int:
        """How many examples tune the thresholds of the weights that are kept."""
        return _FINAL_FACTOR * (state.validated or self.settings.validation_examples)

    def kept(self, state: State) -> Point:
        """The validation whose weights the run would keep if it ended now."""
        return state.best if self.settings.keep == "best" else state.history[-1]

    def reason_to_stop(self, state: State) -> str | None:
        """Why the run should end after this validation, or None if it should go on."""
        if self.fraction(state) >= 1:
            return "the end of its schedule"
        since_the_best = len(state.history) - 1 - state.history.index(state.best)
        if since_the_best >= self.settings.stop_after:
            return f"{self.settings.stop_after} validation(s) without a better score"
        return None
