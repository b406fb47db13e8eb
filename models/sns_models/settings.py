"""The settings that every training run has."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, StringConstraints

from sns_fast.toolkit import Section


class Settings(Section):
    """The base class of a network's settings, which are the `[network]` table of a config.

    Write a subclass with one annotated field for each key, and give each a default. The values
    are checked against the annotations, and a key that the class lacks is an error.

    Examples:
        >>> import sns_models
        >>> class Sizes(sns_models.Settings):
        ...     width: int = 64
        ...     blocks: int = 2
        >>> Sizes(width=32)
        Sizes(width=32, blocks=2)
    """

    def ignored(self) -> dict[str, str]:
        """Name the keys that have no effect, given the other settings. To change one is an error.

        Returns:
            The reason for each such key. Unless a subclass says otherwise, there are none.
        """
        return {}


class Training(Section):
    """The `[training]` table: the optimiser and its schedule, with the COLD paper's defaults."""

    batch_size: Annotated[int, Field(ge=1, le=2**16)] = 64
    learning_rate: PositiveFloat = 3e-4
    weight_decay: NonNegativeFloat = 0.028
    gradient_clip: PositiveFloat = 1.0
    minutes: PositiveFloat | None = None
    steps: PositiveInt | None = None
    epochs: PositiveInt = 300
    halve_after: PositiveInt = 5
    stop_after: PositiveInt = 15
    keep: Literal["best", "last"] = "best"
    validation_examples: PositiveInt = 4096
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    replay: bool = True
    """On one GPU, replay the step as a CUDA graph if the network allows it."""
    compile: bool = False
    """Pass the step through `torch.compile`, and go on without it if that fails."""


class RunConfig(Section):
    """The config that every model has. A task adds tables, and a network defines `network`."""

    preset: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    training: Training = Training()
    network: Section = Section()

    def ignored(self) -> dict[tuple[str, str], str]:
        """For each table and key that has no effect, given the other settings, the reason why."""
        found = {}
        if isinstance(self.network, Settings):
            found = {("network", key): reason for key, reason in self.network.ignored().items()}
        if self.training.steps or self.training.minutes:
            reason = "the run has a budget of steps or minutes, and does not go by epochs"
            found |= {("training", "epochs"): reason, ("training", "halve_after"): reason}
        return found
