"""Choose the device and the precision in which a network runs."""

import torch

from sns_fast import ConfigError


def choose_device(device: str = "auto") -> torch.device:
    """The device for "cpu", "cuda" or "auto". The last takes a GPU if there is one."""
    if device not in ("auto", "cpu", "cuda"):
        raise ConfigError(f"unknown device {device!r}: choose from auto, cpu, cuda")
    if device == "cuda" and not torch.cuda.is_available():
        raise ConfigError("the device cuda needs a GPU, and this build of torch sees none")
    if device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("cpu")


def choose_precision(precision: str, device: torch.device) -> str:
    """Turn "auto" into mixed precision on a GPU or a CPU that has bfloat16, or else float32."""
    if precision != "auto":
        return precision
    if device.type == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(False) else "16-mixed"
    return "bf16-mixed" if _cpu_has_bfloat16() else "32-true"


def _cpu_has_bfloat16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    # Older versions of torch have no public function for this.
    return torch.cpu._is_avx512_bf16_supported()


def autocast(precision: str, device: torch.device) -> torch.autocast:
    """The context in which a network runs at a precision that `choose_precision` gave."""
    if precision == "32-true":
        return torch.autocast(device.type, enabled=False)
    dtype = torch.float16 if precision == "16-mixed" else torch.bfloat16
    # A CUDA graph cannot hold the cache of cast weights.
    return torch.autocast(device.type, dtype, cache_enabled=False)


def device_of(network: torch.nn.Module) -> torch.device:
    """The device that holds a network's weights."""
    return next(network.parameters()).device


def takes_cpu_shortcuts(values: torch.Tensor) -> bool:
    """Whether to use our own replacements for some of torch's slow CPU kernels.

    They work only on the CPU, and neither a CUDA graph nor torch's compiler can record them.
    """
    return values.is_cpu and not torch.compiler.is_compiling()
