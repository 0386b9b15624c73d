"""Made-up audio for the demo and the tests.

It proves that the loop works, and nothing about accuracy.
"""

from pathlib import Path

import numpy as np
from scipy import signal

from cryloop_platform.io.audio import RATE, write_wav
from cryloop_platform.io.tables import write_table

CLASSES = ("cry", "babble", "background")


def _call(
    rng: np.random.Generator, pitch_hz: float, seconds: float, arch: float, formant_hz: float
) -> np.ndarray:
    """Returns a buzz whose pitch rises and falls by `arch`, through one resonance."""
    time = np.linspace(0, 1, round(seconds * RATE))
    vibrato = 0.02 * np.sin(2 * np.pi * rng.uniform(5, 9) * seconds * time)
    contour = pitch_hz * (1 + arch * np.sin(np.pi * time) + vibrato)
    buzz = signal.sawtooth(2 * np.pi * np.cumsum(contour) / RATE)
    resonance = signal.lfilter(*signal.iirpeak(formant_hz, 3, RATE), buzz)
    envelope = np.sin(np.pi * time).clip(0) ** 0.5
    return (0.15 * buzz + resonance) * envelope


def _event(kind: str, rng: np.random.Generator, voice: float) -> np.ndarray:
    """Returns one long arched cry, one short flat syllable, or for the background a beep."""
    if kind == "cry":
        seconds = rng.uniform(0.3, 0.9)
        arch = rng.uniform(0.1, 0.35)
        return _call(rng, 420 * voice, seconds, arch, formant_hz=1400 * voice)
    if kind == "babble":
        seconds = rng.uniform(0.12, 0.4)
        arch = rng.uniform(-0.1, 0.15)
        return _call(rng, 370 * voice, seconds, arch, formant_hz=rng.uniform(700, 1500))
    beep = np.sin(2 * np.pi * 900 * voice * np.arange(round(0.15 * RATE)) / RATE)
    return beep * rng.uniform(0, 0.3)


def sound(
    kind: str, rng: np.random.Generator, voice: float = 1, room: float = 0.9, seconds: float = 2
) -> np.ndarray:
    """Returns a float32 wave of one of the CLASSES, which overlap on purpose.

    Args:
        kind: The class.
        rng: The source of randomness.
        voice: Scales the infant's pitch.
        room: Colours the noise, from 0 (white) to just under 1 (dull).
        seconds: The wave's length.
    """
    wave = signal.lfilter([1 - room], [1, -room], rng.standard_normal(round(seconds * RATE)))
    wave *= rng.uniform(0.02, 0.12) / wave.std()
    at = round(rng.uniform(0, 0.2) * RATE)
    while at < len(wave):
        call = _event(kind, rng, voice)
        wave[at : at + len(call)] += rng.uniform(0.1, 0.4) * call[: len(wave) - at]
        at += len(call) + round(rng.uniform(0.1, 0.4) * RATE)
    return (wave / max(1, np.abs(wave).max())).astype(np.float32)


def write_corpus(folder: Path, infants: int = 60, clips_each: int = 6, seed: int = 0) -> Path:
    """Writes clips to `folder`/audio, one folder an infant, and returns their labelled manifest."""
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(infants):
        infant = f"infant{number:03}"
        (folder / "audio" / infant).mkdir(parents=True, exist_ok=True)
        voice = rng.uniform(0.75, 1.3)
        room = rng.uniform(0, 0.98)
        for clip in range(clips_each):
            path = f"audio/{infant}/{clip}.wav"
            kind = CLASSES[rng.integers(len(CLASSES))]
            write_wav(str(folder / path), sound(kind, rng, voice, room))
            rows.append((path, infant, kind))
    write_table(folder / "manifest.csv", ("path", "infant", "label"), rows)
    return folder / "manifest.csv"
