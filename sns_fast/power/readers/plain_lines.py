"""Read a long channel that has exactly the published layout, piece by piece on all cores.

This takes half the time and half the memory of polars, which holds the whole file and two copies of
its columns.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from sns_fast.base.threads import Threads
from sns_fast.base.units import UInt8Array
from sns_fast.kernels.decimals import count_lines, parse_lines
from sns_fast.power.meters import Readings

_PIECE_BYTES = 2**22
_LONGEST_LINE = 1024


def read_plain_lines(
    path: Path, columns: int, wanted: int, time_type: DTypeLike
) -> Readings | None:
    """Read the first column as times, and the column `wanted` as watts.

    The result is None unless each line has `columns` unsigned decimals, single spaces between them
    and a line end. It is also None for a small file, for which compiling the kernels would not pay.
    """
    if path.stat().st_size < _PIECE_BYTES // 16:
        return None
    pieces = list(pairwise(_cuts(path)))
    counts, plain = np.zeros(len(pieces), np.int64), np.zeros(len(pieces), bool)

    def text_of(piece: int) -> UInt8Array:
        begin, end = pieces[piece]
        return np.fromfile(path, np.uint8, end - begin, offset=begin)

    def count(piece: int) -> None:
        counts[piece] = count_lines(text_of(piece))

    # Counting the lines first lets each piece be parsed straight into its place.
    Threads().run(count, range(len(pieces)))
    starts = np.cumsum([0, *counts])
    times, watts = np.empty(starts[-1], time_type), np.empty(starts[-1], np.float32)

    def parse(piece: int) -> None:
        lines = slice(starts[piece], starts[piece + 1])
        plain[piece] = parse_lines(text_of(piece), columns, wanted, times[lines], watts[lines])

    Threads().run(parse, range(len(pieces)))
    return Readings(times, watts) if plain.all() else None


def _cuts(path: Path) -> list[int]:
    """Return offsets from 0 to the file's size that cut it into pieces of whole lines."""
    cuts, size = [0], path.stat().st_size
    with path.open("rb") as file:
        while cuts[-1] + _PIECE_BYTES + _LONGEST_LINE < size:
            place = file.seek(cuts[-1] + _PIECE_BYTES)
            cuts.append(place + len(file.readline(_LONGEST_LINE)))
    return [*cuts, size]
