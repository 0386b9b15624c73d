"""An encoder of the user's own: any function or module from one clip to its vector or frames."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.corpus import Vectoriser
from cryloop_platform.data.vector_cache import cache_name, packed
from cryloop_platform.embedding.probe import is_alike, probe_waves
from cryloop_platform.io.audio import RATE, Numbered
from cryloop_platform.system.own_code import OwnCode, UnusableCode, read_once

_PROBE_SAMPLES = 2 * RATE


class OwnEncoder:
    """Runs the code, and pools over time if it returns frames.

    Attributes:
        probe: (2, width), the vectors of a fixed sound.
    """

    def __init__(self, code: OwnCode, pooling: str) -> None:
        self.code = code
        self.pooling = pooling
        named = code.load()
        with code.blamed("A class is called with no argument, and then with each clip."):
            self._encode = _on_arrays(named() if isinstance(named, type) else named)
        first, again = (list(map(self._pooled, probe_waves(_PROBE_SAMPLES))) for _ in range(2))
        self.probe = np.array(first)
        if not is_alike(self.probe, np.array(again)):
            raise UnusableCode(f"{code} gives one sound other vectors each time. Turn off dropout.")

    def _pooled(self, wave: np.ndarray) -> np.ndarray:
        with self.code.blamed(f"It was given one clip of {len(wave)} samples at 16 kHz."):
            output = self._encode(wave.copy())
            is_tensor = hasattr(output, "detach")
            values = np.asarray(output.detach().float().cpu() if is_tensor else output, np.float32)
        values = values[0] if values.ndim == 3 and len(values) == 1 else values
        if values.ndim not in (1, 2) or not values.size:
            raise UnusableCode(
                f"{self.code} must return (width,) or (frames, width), not {values.shape}."
            )
        if not np.isfinite(values).all():
            raise UnusableCode(f"{self.code} returned values that are not finite, as for silence.")
        if values.ndim == 1:
            return values
        mean = values.mean(0)
        return mean if self.pooling == "mean" else np.concatenate([mean, values.std(0)])

    def vectors(self, waves: Iterable[Numbered]) -> Iterator[Numbered]:
        """Yields each clip's number with its vector, (width,)."""
        for row, wave in waves:
            vector = self._pooled(wave)
            if len(vector) != self.probe.shape[1]:
                raise UnusableCode(
                    f"The vectors of {self.code} change in width with a clip's length. "
                    "Return (frames, width), with time first."
                )
            yield row, vector


def _on_arrays(encode: Any) -> Callable[[np.ndarray], Any]:
    """Returns a function as it is. A torch module gets each clip as a batch of one."""
    torch = sys.modules.get("torch")
    if not torch or not isinstance(encode, torch.nn.Module):
        return encode
    from cryloop_platform.system.devices import device

    module = encode.eval().to(device())
    return torch.no_grad()(lambda wave: module(torch.from_numpy(wave)[None].to(device()))[0])


_loaded = functools.lru_cache(2)(OwnEncoder)


def own_encoder(settings: EncoderSettings) -> OwnEncoder:
    """Returns the encoder whose code `settings` name."""
    return _loaded(read_once(settings.name, "encoder.name"), settings.pooling)


def own_vectoriser(settings: EncoderSettings) -> Vectoriser:
    """Returns what computes `packed` vectors, under a name that differs when the code does.

    The probe tells of a change outside the file, as in a module or the weights that it loads.
    """
    encoder = own_encoder(settings)
    mantissas, exponents = np.frexp(encoder.probe)
    name = cache_name(encoder.code.digest, mantissas.round(2).tolist(), exponents.tolist())
    return Vectoriser(name, functools.partial(_vectors, encoder.code, settings.pooling))


def _vectors(code: OwnCode, pooling: str, waves: Iterable[Numbered]) -> Iterator[Numbered]:
    return ((row, packed(vector)) for row, vector in _loaded(code, pooling).vectors(waves))
