"""Made-up audio for the demo and the tests. It proves that the loop works, and nothing about accuracy."""

from pathlib import Path

import numpy as np
from scipy import signal

from cryloop_platform.io.audio import RATE, write_wav
from cryloop_platform.io.tables import write_table

CLASSES = ("cry", "babble", "background")


def _call(
    rng: np.random.Generator, pitch_hz: float, seconds: float, arch: float, formant_hz: float
) -> np.ndarray:
    """A buzz whose pitch rises and falls by `arch`, through one resonance."""
    time = np.linspace(0, 1, round(seconds * RATE))
    contour = pitch_hz * (
        1
        + arch * np.sin(np.pi * time)
        + 0.02 * np.sin(2 * np.pi * rng.uniform(5, 9) * seconds * time)
    )
    buzz = signal.sawtooth(2 * np.pi * np.cumsum(contour) / RATE)
    return (0.15 * buzz + signal.lfilter(*signal.iirpeak(formant_hz, 3, RATE), buzz)) * np.sin(
        np.pi * time
    ).clip(0) ** 0.5


def sound(
    kind: str, rng: np.random.Generator, voice: float = 1, room: float = 0.9, seconds: float = 2
) -> np.ndarray:
    """`voice` scales an infant's pitch, and `room` colours the noise. The classes overlap on purpose."""
    wave = signal.lfilter([1 - room], [1, -room], rng.standard_normal(round(seconds * RATE)))
    wave *= rng.uniform(0.02, 0.12) / wave.std()
    at = round(rng.uniform(0, 0.2) * RATE)
    while at < len(wave):
        if kind == "cry":
            call = _call(
                rng, 420 * voice, rng.uniform(0.3, 0.9), rng.uniform(0.1, 0.35), 1400 * voice
            )
        elif kind == "babble":
            call = _call(
                rng,
                370 * voice,
                rng.uniform(0.12, 0.4),
                rng.uniform(-0.1, 0.15),
                rng.uniform(700, 1500),
            )
        else:
            call = np.sin(
                2 * np.pi * 900 * voice * np.arange(round(0.15 * RATE)) / RATE
            ) * rng.uniform(0, 0.3)
        wave[at : at + len(call)] += rng.uniform(0.1, 0.4) * call[: len(wave) - at]
        at += len(call) + round(rng.uniform(0.1, 0.4) * RATE)
    return (wave / max(1, np.abs(wave).max())).astype(np.float32)


def write_corpus(folder: Path, infants: int = 60, clips_each: int = 6, seed: int = 0) -> Path:
    """One folder an infant. Returns a manifest with every label."""
    rng, rows = np.random.default_rng(seed), []
    for infant in (f"infant{number:03}" for number in range(infants)):
        (folder / "audio" / infant).mkdir(parents=True, exist_ok=True)
        voice, room = rng.uniform(0.75, 1.3), rng.uniform(0, 0.98)
        for clip in range(clips_each):
            rows.append(
                (
                    path := f"audio/{infant}/{clip}.wav",
                    infant,
                    kind := CLASSES[rng.integers(len(CLASSES))],
                )
            )
            write_wav(str(folder / path), sound(kind, rng, voice, room))
    write_table(folder / "manifest.csv", ("path", "infant", "label"), rows)
    return folder / "manifest.csv"
