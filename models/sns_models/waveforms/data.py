"""A torch dataset over a store of mixtures."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

import sns_fast
from sns_fast import Array, PathName
from sns_models.tasks import Batch

_FRESH_EPOCHS = 2**20


class Mixtures(torch.utils.data.Dataset[Batch]):
    """One split, as dicts of float32 `current` (amperes), `labels` and `power` (watts).

    Waveforms are read from the store, or rendered if it holds only recipes. With `fresh`, every
    epoch has new mixtures of the training signatures, at every number of loads that the store has.
    It works in a `DataLoader` with any number of workers, forked or spawned.
    """

    def __init__(
        self,
        store: PathName | sns_fast.Dataset,
        split: str = "train",
        *,
        fresh: bool = False,
        seed: int = 0,
    ) -> None:
        self.dataset = sns_fast.open_dataset(store) if isinstance(store, str | PathLike) else store
        if split not in self.dataset or (fresh and split != "train"):
            choices = ["train"] if fresh else list(self.dataset)
            raise sns_fast.StoreError(
                f"{store}: has no {split} split to give, only {', '.join(choices)}"
            )
        self._size, self._fresh = len(self.dataset[split]), fresh
        self._split = self.dataset[split]
        if fresh:
            self._split = self.dataset.fresh(self._size * _FRESH_EPOCHS, seed=seed)
        # In shared memory, so that persistent workers see each new epoch.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]
        self._renderers: dict[torch.device, sns_fast.CudaRenderer | None] = {}

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch whose fresh mixtures are given."""
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> Batch:
        return self.__getitems__([index])[0]

    def __getitems__(self, indexes: Sequence[int]) -> list[Batch]:
        batch = self.batch(indexes)
        return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_renderers": {}}

    def batch(
        self,
        rows: Sequence[int] | Array,
        epoch: int | None = None,
        device: torch.device | str = "cpu",
    ) -> Batch:
        """Many examples at once, on `device`. With CuPy installed, a GPU renders its own."""
        rows, device = np.asarray(rows, np.int64), torch.device(device)
        if len(rows) and not -self._size <= rows.min() <= rows.max() < self._size:
            raise IndexError(f"there are {self._size:,} examples")
        if self._fresh:
            epoch = int(self._epoch) if epoch is None else epoch
            rows = rows % self._size + epoch % _FRESH_EPOCHS * self._size
        if renderer := self._renderer(device):
            recipes = self._split.recipes(rows)
            with torch.cuda.device(device):
                current = from_dlpack(renderer.on_device(recipes))
            labels, power = renderer.targets(recipes)
        else:
            examples = self._split[rows]
            current, labels, power = (
                torch.from_numpy(examples.current),
                examples.labels,
                examples.power,
            )
        tensors = {
            "current": current,
            "labels": torch.from_numpy(labels).float(),
            "power": torch.from_numpy(power),
        }
        return {name: tensor.to(device) for name, tensor in tensors.items()}

    def _renderer(self, device: torch.device) -> "sns_fast.CudaRenderer | None":
        if device.type == "cuda" and device not in self._renderers:
            renderer = None
            with suppress(sns_fast.ConfigError):
                gpu = torch.cuda.current_device() if device.index is None else device.index
                renderer = sns_fast.CudaRenderer(
                    self.dataset.library, self.dataset.renderer.window, gpu
                )
            self._renderers[device] = renderer
        return self._renderers.get(device)
