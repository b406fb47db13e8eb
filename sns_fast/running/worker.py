"""A Python process that calls functions for this one, with arrays passed through shared memory.

It is a fresh interpreter. `multiprocessing` would either run the user's script again, which needs
a `__main__` guard, or fork a process that has threads, which is not safe. Its pools also send every
sample through one pipe, which takes as long as normalising them.
"""

import io
import mmap
import os
import pickle
import subprocess
import sys
import tempfile
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from typing import Any

import numpy as np

from sns_fast.base.errors import WorkerError, cause_of
from sns_fast.base.machine import POOL_VARIABLES
from sns_fast.base.tasks import Item, Result
from sns_fast.base.units import Array, Bytes, UInt8Array

_ALIGNMENT: Bytes = 64
_PIECES_PER_WRITE = 1024  # This is IOV_MAX on Linux and macOS.


class Worker:
    """One process with one thread. It ends when it is closed, or when this process ends."""

    def __init__(self) -> None:
        with _explained("cannot start a worker process"):
            self._memory = _nameless_file()
            self._connection, theirs = Pipe()
        descriptors = theirs.fileno(), self._memory.fileno()
        environment = os.environ | dict.fromkeys(POOL_VARIABLES, "1")
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        with theirs, _explained("cannot start a worker process"):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=environment,
                process_group=0,  # Ctrl-C reaches only us, and we close the workers.
            )

    def call(self, function: Callable[[Item], Result], item: Item) -> Result:
        """Call `function(item)` in the process, and return its result or raise its error.

        The function, the item and the result must all be able to be pickled.
        """
        with _explained("cannot share memory with a worker process"):
            sizes = _write(self._memory.fileno(), 0, (function, item))
        try:
            self._connection.send(sizes)
            reply_sizes = self._connection.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            raise WorkerError(
                f"a worker process {ending}; if memory ran out, run this again with fewer --workers"
            ) from None
        reply = np.empty(_aligned_size(reply_sizes), np.uint8)
        with open(self._memory.fileno(), "rb", closefd=False) as memory:
            memory.seek(_aligned_size(sizes))
            memory.readinto(reply.data)
        result: Result
        result, error = _unpack(reply, reply_sizes)
        if error is not None:
            raise error
        return result

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._connection.close()
        self._memory.close()


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WorkerError(f"{failure} ({cause_of(error)}); try fewer --workers") from None


def _serve(connection: Connection, memory: int) -> None:
    """Answer calls until the other end is closed."""
    shared: UInt8Array = np.empty(0, np.uint8)
    reply: tuple[object, Exception | None]
    with suppress(EOFError, ConnectionError):
        while True:
            sizes = connection.recv()
            if len(shared) < _aligned_size(sizes):
                shared = np.frombuffer(mmap.mmap(memory, 0), np.uint8)
            try:
                function, item = _unpack(shared, sizes)
                reply = function(item), None
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                reply = None, error
            # The reply follows the call, since it may be a view of the call's arrays.
            connection.send(_write(memory, _aligned_size(sizes), reply))


def _nameless_file() -> io.FileIO:
    """Make shared memory that the system frees when its last user ends, even in a crash."""
    if sys.platform == "linux":
        # Unlike /dev/shm, which a container cuts to 64 MB, this has no limit of its own.
        return io.FileIO(os.memfd_create("sns-fast"))
    with tempfile.TemporaryFile() as file:
        return io.FileIO(os.dup(file.fileno()))


def _write(memory: int, offset: Bytes, value: object) -> list[Bytes]:
    """Write a value's pickle and then its arrays, and return the size of each of these parts."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = io.BytesIO()
    pickler = pickle.Pickler(pickled, protocol=5, buffer_callback=buffers.append)
    pickler.dispatch_table = {np.ndarray: _reduce_array}
    pickler.dump(value)
    parts = [pickled.getbuffer(), *(buffer.raw() for buffer in buffers)]
    pieces: deque[memoryview] = deque()
    for part in parts:
        pieces.append(part)
        pieces.append(memoryview(bytes(_padding(len(part)))))
    while pieces:
        # One call writes many pieces, so that the GIL is not taken again for each.
        written = os.pwritev(memory, list(islice(pieces, _PIECES_PER_WRITE)), offset)
        offset += written
        # The call may have stopped early, even within a piece.
        while pieces and len(pieces[0]) <= written:
            written -= len(pieces.popleft())
        if written:
            pieces[0] = pieces[0][written:]
    return [len(part) for part in parts]


def _reduce_array(array: Array) -> Any:
    """Make an array contiguous, or NumPy would copy it into the pickle and not share it."""
    return np.asarray(array, order="C").__reduce_ex__(5)


def _unpack(data: UInt8Array, sizes: list[Bytes]) -> Any:
    """The value that `_write` wrote. Its arrays are views of `data`."""
    parts, offset, view = [], 0, data.data
    for size in sizes:
        parts.append(view[offset : offset + size])
        offset += size + _padding(size)
    return pickle.loads(parts[0], buffers=parts[1:])


def _aligned_size(sizes: list[Bytes]) -> Bytes:
    """The room that parts of these sizes take, each with its padding."""
    return sum(size + _padding(size) for size in sizes)


def _padding(size: Bytes) -> Bytes:
    """The bytes that must follow a part, so that the next one is aligned."""
    return -size % _ALIGNMENT


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
