"""Houses wait in a temporary file, since no shard can be written before the header is known."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import numpy as np

from sns_fast.base.errors import StoreError, cause_of
from sns_fast.base.machine import cores, worker_limit
from sns_fast.base.threads import Threads
from sns_fast.base.units import Array, Float32Array
from sns_fast.power.households import Household
from sns_fast.store.power_layout import PowerHeader
from sns_fast.store.shards import DamagedShard
from sns_fast.store.writer import StoreWriter

_SHARDS_IN_MEMORY = 4
_CELL_BYTES = 4


class PowerSpool:
    """Each house's aggregate and then its appliances, end to end, as float32."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._reading = threading.Lock()

    def __enter__(self) -> Self:
        with _explained():
            self._file = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        # Closing flushes, which fails again on a full disk.
        with suppress(OSError):
            self._file.close()

    def add(self, house: Household) -> None:
        """Keep the next house of the store."""
        self._starts.append(self._file.tell())
        with _explained():
            for watts in (house.aggregate, *house.power.values()):
                self._file.write(np.ascontiguousarray(watts, np.float32).data)
            self._file.flush()

    def write(self, writer: StoreWriter, header: PowerHeader, *, resumed: bool) -> None:
        """Write every shard of a store that has been begun, except for those that are intact."""

        def write_shard(place: tuple[str, int]) -> None:
            path, shard = place
            array = writer.array(path)
            rows = array.spec.rows(shard)
            if resumed:
                with suppress(DamagedShard):
                    array.read(rows)
                    return
            values = np.empty((rows.stop - rows.start, *array.spec.shape[1:]), array.spec.dtype)
            self._fill(values, path, rows, header)
            array.write(shard, values)

        shards = [(path, n) for path, spec in writer.specs.items() for n in range(spec.shards)]
        Threads(min(worker_limit.get() or cores(), _SHARDS_IN_MEMORY)).run(write_shard, shards)

    def _fill(self, values: Array, path: str, rows: slice, header: PowerHeader) -> None:
        """Fill `values` with these rows of the array at `path`, house by house."""
        for index, house in enumerate(header.houses.values()):
            begin = max(rows.start - house.offset, 0)
            end = min(rows.stop - house.offset, house.length)
            if begin >= end:
                continue
            part = values[house.offset + begin - rows.start :][: end - begin]
            place = self._starts[index] + _CELL_BYTES * begin
            if path == "time":
                first = house.start + begin * header.period
                part[:] = np.arange(first, first + len(part) * header.period, header.period)
            elif path == "house":
                part[:] = index
            elif path == "aggregate":
                part[:] = self._read(place, len(part))
            else:
                part[:] = np.nan
                for label in house.appliances:
                    place += _CELL_BYTES * house.length
                    part[:, header.appliances.index(label)] = self._read(place, len(part))

    def _read(self, place: int, count: int) -> Float32Array:
        with self._reading:
            self._file.seek(place)
            return np.frombuffer(self._file.read(_CELL_BYTES * count), np.float32)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"cannot keep the houses in a temporary file ({cause_of(error)}); "
            "set TMPDIR to a folder with room for 4 bytes for each value"
        ) from None
