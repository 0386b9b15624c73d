"""An encoder as a user might write one, which needs no weights."""

ENCODER = """
import numpy as np

def encode(wave):
    frames = wave[: len(wave) // 400 * 400].reshape(-1, 400)
    spectra = np.abs(np.fft.rfft(frames * np.hanning(400)))[:, :120]
    return np.log(spectra.reshape(len(frames), 24, 5).sum(2) + 0.01)
"""


def write_encoder(folder):
    """Writes the encoder's file, and returns the overrides that name it."""
    (folder / "mine.py").write_text(ENCODER)
    return [f"encoder.name={folder}/mine.py:encode", "wandb.mode=disabled"]
