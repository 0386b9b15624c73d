"""Chooses the number format that is fastest on this machine.

bfloat16 is emulated, and slow, where the processor lacks it.
"""

import functools
import sys
from pathlib import Path
from typing import NamedTuple

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD and WSL
_CPU_INFO = Path("/proc/cpuinfo")


class Machine(NamedTuple):
    """What the hardware offers."""

    has_gpu: bool
    has_bfloat16: bool


@functools.cache
def machine() -> Machine:
    """Returns what this machine offers, if possible without importing torch."""
    # A round on cached vectors would wait over a second for torch, only to ask it this.
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return Machine(has_gpu=False, has_bfloat16="avx512_bf16" in _CPU_INFO.read_text())
    import torch

    if torch.cuda.is_available():
        return Machine(True, torch.cuda.is_bf16_supported(including_emulation=False))
    return Machine(False, torch.cpu._is_avx512_bf16_supported())


def training_precision(wanted: str) -> str:
    """Returns `wanted`, or for "auto" bfloat16 where the hardware has it and float32 elsewhere."""
    if wanted != "auto":
        return wanted
    return "bfloat16" if machine().has_bfloat16 else "float32"


def embedding_precision(wanted: str) -> str:
    """Returns what `training_precision` does, but "auto" means int8 on a CPU without bfloat16.

    int8 is about as fast as bfloat16 and less exact, so it is only the second choice.
    """
    if wanted == "auto" and not machine().has_gpu and not machine().has_bfloat16:
        return "int8"
    return training_precision(wanted)
