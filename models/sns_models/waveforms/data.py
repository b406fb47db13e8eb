"""A torch dataset over a store of mixtures."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any, Literal

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

import sns_fast
from sns_fast.toolkit import IntArray, PathName
from sns_models.tasks import Batch

_FRESH_EPOCHS = 2**20  # Fresh mixtures repeat after this many epochs.
_NAMES = ("current", "labels", "power")


class Mixtures(torch.utils.data.Dataset[Batch]):
    """One split of a data set, as a torch `Dataset`.

    Each example is a dict of float32 tensors. `current` is in amperes, of shape (samples,).
    `labels` is 1 for each label that is on and otherwise 0, and `power` is each label's mean power
    in watts. Both have the shape (labels,).

    The currents are read from the store, or rendered if it holds only recipes. This works in a
    `DataLoader` with any number of workers, whether they are forked or spawned.

    Args:
        store: A data set, or its path or URL.
        split: "train", "validation" or "test".
        fresh: Give new mixtures of the training signatures in every epoch, at every w of the store.
        variety: With `fresh`, how far each load is changed into another device. It takes the place
            of the store's own `mix.variety`. A value of 1 suits unseen devices.
        timelines: Add each slot's `load_label`, `load_on`, `load_off`, `load_steady` and
            `load_power`, as in `sns_fast.Timelines`.
        seed: Decides the fresh mixtures.

    Examples:
        >>> import sns_models
        >>> from torch.utils.data import DataLoader
        >>> data = sns_models.Mixtures("demo.zarr", "train")
        >>> sorted(data[0])
        ['current', 'labels', 'power']
        >>> batch = next(iter(DataLoader(data, batch_size=8)))
        >>> batch["current"].shape
        torch.Size([8, 20000])
    """

    def __init__(
        self,
        store: PathName | sns_fast.Dataset,
        split: str = "train",
        *,
        fresh: bool = False,
        variety: float | Literal["auto"] | None = None,
        timelines: bool = False,
        seed: int = 0,
    ) -> None:
        self.dataset = sns_fast.open_dataset(store) if isinstance(store, str | PathLike) else store
        if split not in self.dataset or (fresh and split != "train"):
            choices = ["train"] if fresh else list(self.dataset)
            raise sns_fast.StoreError(
                f"{store}: has no {split} split to give, only {', '.join(choices)}"
            )
        # A variety of 0 changes nothing where the stored mixtures have none, so it is accepted.
        stored_are_varied = split == "train" and bool(self.dataset.config.variety)
        changes_nothing = variety in (None, "auto") or (variety == 0 and not stored_are_varied)
        if not fresh and not changes_nothing:
            raise sns_fast.ConfigError("variety needs fresh = true: it changes new mixtures only")
        self._split = self.dataset[split]
        self._size = len(self._split)
        self._fresh, self._timelines = fresh, timelines
        if fresh:
            self._split = self.dataset.fresh(self._size * _FRESH_EPOCHS, seed=seed, variety=variety)
        # The epoch lies in shared memory, so that a DataLoader's persistent workers see it change.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]
        self._renderers: dict[int, sns_fast.CudaRenderer | None] = {}

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch whose fresh mixtures are given. Without `fresh`, it has no effect.

        Args:
            epoch: The number of the epoch, from 0.
        """
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> Batch:
        return self.__getitems__([index])[0]

    def __getitems__(self, indexes: Sequence[int]) -> list[Batch]:
        batch = self.batch(indexes)
        examples = zip(*batch.values(), strict=True)
        return [dict(zip(batch.keys(), tensors, strict=True)) for tensors in examples]

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the GPU's renderers, which cannot be sent to another process."""
        return vars(self) | {"_renderers": {}}

    def batch(
        self,
        rows: Sequence[int] | IntArray,
        epoch: int | None = None,
        device: torch.device | str = "cpu",
    ) -> Batch:
        """Give many examples at once, which is faster than one at a time.

        Args:
            rows: The indexes of the examples. A negative one counts from the end.
            epoch: With `fresh`, the epoch whose mixtures to give. The default is the one that
                `set_epoch` chose.
            device: Where the tensors should be. If CuPy is installed, a GPU renders the examples
                itself on torch's current stream, and the call does not wait for it.

        Returns:
            `current` in amperes, of shape (rows, samples), and `labels` and `power` in watts, both
            of shape (rows, labels). With `timelines`, the tensors of the loads are added.
        """
        rows, device = np.asarray(rows, np.int64), torch.device(device)
        if np.logical_or.reduce((rows < -self._size) | (rows >= self._size)):
            raise IndexError(f"there are {self._size:,} examples")
        if self._fresh:
            epoch = int(self._epoch) if epoch is None else epoch
            first_of_epoch = (epoch % _FRESH_EPOCHS) * self._size
            rows = first_of_epoch + rows % self._size
        renderer = self._renderer_on(device) if device.type == "cuda" else None
        if renderer is None:
            examples = self._split[rows]
            arrays = (examples.current, examples.labels.astype(np.float32), examples.power)
            tensors = [torch.from_numpy(array).to(device) for array in arrays]
        else:
            stream = torch.cuda.current_stream(renderer.gpu).cuda_stream
            on_gpu = renderer.examples_on_device(self._split.recipes(rows), stream)
            tensors = [from_dlpack(array) for array in on_gpu]
        batch = dict(zip(_NAMES, tensors, strict=True))
        if self._timelines:
            for name, array in vars(self._split.timelines(rows)).items():
                batch[f"load_{name}"] = torch.from_numpy(array).to(device)
        return batch

    def _renderer_on(self, device: torch.device) -> sns_fast.CudaRenderer | None:
        """The renderer of a GPU. It is None without CuPy, and the CPU then renders."""
        gpu = torch.cuda.current_device() if device.index is None else device.index
        if gpu not in self._renderers:
            renderer, window = None, self.dataset.renderer.window
            with suppress(sns_fast.ConfigError):
                renderer = sns_fast.CudaRenderer(self.dataset.library, window, gpu)
            self._renderers[gpu] = renderer
        return self._renderers[gpu]
