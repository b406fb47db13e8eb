"""A torch dataset over a store of mixtures."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

import sns_fast
from sns_fast.toolkit import Array, PathName
from sns_models.tasks import Batch
from sns_models.waveforms.variants import vary

_FRESH_EPOCHS = 2**20


class Mixtures(torch.utils.data.Dataset[Batch]):
    """One split, as dicts of float32 `current` (amperes), `labels` and `power` (watts).

    Waveforms are read from the store, or rendered if it holds only recipes. It works in a
    `DataLoader` with any number of workers, forked or spawned.

    Args:
        store: A data set, or its place.
        split: "train", "validation" or "test".
        fresh: Give new mixtures of the training signatures in every epoch, at every w of the store.
        variety: With `fresh`, how far the devices are changed in every epoch; 1 suits unseen ones.
        timelines: Add each slot's `load_label`, `load_on`, `load_off`, `load_steady` and
            `load_power`, as in `sns_fast.Timelines`.
        seed: Of the fresh mixtures.
    """

    def __init__(
        self,
        store: PathName | sns_fast.Dataset,
        split: str = "train",
        *,
        fresh: bool = False,
        variety: float = 0.0,
        timelines: bool = False,
        seed: int = 0,
    ) -> None:
        self.dataset = sns_fast.open_dataset(store) if isinstance(store, str | PathLike) else store
        if split not in self.dataset or (fresh and split != "train"):
            choices = ["train"] if fresh else list(self.dataset)
            raise sns_fast.StoreError(
                f"{store}: has no {split} split to give, only {', '.join(choices)}"
            )
        if variety and not fresh:
            raise sns_fast.ConfigError("variety needs fresh = true: it changes new mixtures only")
        self._size, self._fresh = len(self.dataset[split]), fresh
        self._variety, self._timelines, self._seed = variety, timelines, seed
        self._split = self.dataset[split]
        if fresh:
            self._split = self.dataset.fresh(self._size * _FRESH_EPOCHS, seed=seed)
        # In shared memory, so that persistent workers see each new epoch.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]
        self._renderers: dict[tuple[int, torch.device], sns_fast.Renderer] = {}
        self._building = threading.Lock()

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
        return vars(self) | {"_renderers": {}, "_building": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _building=threading.Lock())

    def batch(
        self,
        rows: Sequence[int] | Array,
        epoch: int | None = None,
        device: torch.device | str = "cpu",
        *,
        variant: int | None = None,
    ) -> Batch:
        """Many examples at once, on `device`. With CuPy installed, a GPU renders its own.

        `variant` numbers the changed devices, by default by the epoch.
        """
        rows, device = np.asarray(rows, np.int64), torch.device(device)
        if len(rows) and not -self._size <= rows.min() <= rows.max() < self._size:
            raise IndexError(f"there are {self._size:,} examples")
        epoch = int(self._epoch) if epoch is None else epoch
        if self._fresh:
            rows = rows % self._size + epoch % _FRESH_EPOCHS * self._size
        renderer = self._renderer(
            (epoch if variant is None else variant) * (self._variety > 0), device
        )
        if renderer is self.dataset.renderer:
            examples = self._split[rows]
            current = torch.from_numpy(examples.current)
            arrays = {"labels": examples.labels, "power": examples.power}
        else:
            recipes = self._split.recipes(rows)
            current = _render(renderer, recipes)
            arrays = dict(zip(("labels", "power"), renderer.targets(recipes), strict=True))
        arrays["labels"] = arrays["labels"].astype(np.float32)
        if self._timelines:
            timelines = renderer.timelines(self._split.recipes(rows))
            arrays |= {f"load_{name}": values for name, values in vars(timelines).items()}
        tensors = {"current": current} | {n: torch.from_numpy(a) for n, a in arrays.items()}
        return {name: tensor.to(device) for name, tensor in tensors.items()}

    def _renderer(self, variant: int, device: torch.device) -> sns_fast.Renderer:
        """The two latest are kept, as threads that read ahead may straddle a change."""
        with self._building:
            if (key := (variant, device)) not in self._renderers:
                latest = dict([*self._renderers.items()][-1:])
                self._renderers = latest | {key: self._build_renderer(variant, device)}
            return self._renderers[key]

    def _build_renderer(self, variant: int, device: torch.device) -> sns_fast.Renderer:
        renderer, library = self.dataset.renderer, self.dataset.library
        if self._variety:
            members = np.flatnonzero(self.dataset.signature_split == 0)
            library = vary(
                library, members, self._variety, np.random.default_rng([self._seed, variant])
            )
            renderer = sns_fast.Renderer(library, renderer.window)
        if device.type == "cuda":
            with suppress(sns_fast.ConfigError):
                gpu = torch.cuda.current_device() if device.index is None else device.index
                renderer = sns_fast.CudaRenderer(library, renderer.window, gpu)
        return renderer


def _render(renderer: sns_fast.Renderer, recipes: sns_fast.Recipes) -> torch.Tensor:
    if not isinstance(renderer, sns_fast.CudaRenderer):
        return torch.from_numpy(renderer.current(recipes))
    with torch.cuda.device(renderer.gpu):
        return from_dlpack(renderer.on_device(recipes))
