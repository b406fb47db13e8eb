"""Which GPU this process uses."""

from sns_fast.kernels.cuda import require_gpu

_ordinal = 0


def take(rank: int) -> None:
    """Choose this process's GPU, by its `rank` among the processes that see the same GPUs."""
    global _ordinal
    _ordinal = rank % require_gpu().cuda.runtime.getDeviceCount()


def ours() -> int:
    """The number of the GPU that this process has chosen, or 0 if it has not chosen."""
    return _ordinal
