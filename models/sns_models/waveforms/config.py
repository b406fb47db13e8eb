"""The settings of a run on waveforms."""

from typing import Annotated, Literal

from pydantic import Field

from sns_fast.toolkit import Section
from sns_models.settings import RunConfig
from sns_models.waveforms.augment import Augmentation


class Data(Section):
    """The `[data]` table, which says where the training examples come from."""

    fresh: bool = False
    """Whether each epoch has new mixtures of the training signatures, and not the stored ones."""
    variety: Annotated[float, Field(ge=0, le=4)] | Literal["auto"] | None = None
    """With `fresh`, it takes the place of the store's own `mix.variety`."""
    unknown: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The share of training examples that get a load which no label names."""


class WaveformConfig(RunConfig):
    """The config of a waveform model."""

    data: Data = Data()
    augment: Augmentation = Augmentation()

    def ignored(self) -> dict[tuple[str, str], str]:
        found = super().ignored()
        # Whether 0 is ignored depends on the store, so `Mixtures` checks that.
        if not self.data.fresh and self.data.variety != 0:
            found["data", "variety"] = "it changes new mixtures only, and needs fresh = true"
        return found
