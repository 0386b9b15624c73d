"""The number format that is fastest on this machine. bfloat16 is emulated, and slow, where the processor lacks it."""

import functools
import sys
from pathlib import Path
from typing import NamedTuple

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


class Machine(NamedTuple):
    has_gpu: bool
    has_bfloat16: bool


@functools.cache
def machine() -> Machine:
    # A round on cached vectors would wait over a second for torch, only to ask it this.
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return Machine(False, "avx512_bf16" in Path("/proc/cpuinfo").read_text())
    import torch

    if torch.cuda.is_available():
        return Machine(True, torch.cuda.is_bf16_supported(including_emulation=False))
    return Machine(False, torch.cpu._is_avx512_bf16_supported())


def training_precision(wanted: str) -> str:
    if wanted != "auto":
        return wanted
    return "bfloat16" if machine().has_bfloat16 else "float32"


def embedding_precision(wanted: str) -> str:
    """int8 is about as fast as bfloat16 and less exact, so it is for processors that lack the other."""
    return "int8" if wanted == "auto" and not any(machine()) else training_precision(wanted)
