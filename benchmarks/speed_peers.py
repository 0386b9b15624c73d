"""What a researcher would write: PyAV and transformers in float32, and scikit-activeml."""

import math
from pathlib import Path

import av
import numpy as np
import torch
import transformers

from cryloop_platform.system.devices import device
from isolated import timed


def decode(path: Path) -> np.ndarray:
    resampler = av.AudioResampler("flt", "mono", 16_000)
    with av.open(str(path)) as file:
        frames = [out for frame in file.decode(audio=0) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames + resampler.resample(None)])


def embed(paths: list[Path], checkpoint: str) -> tuple[float, np.ndarray]:
    """Returns the seconds to embed the files one by one, and the vectors, (files, width)."""
    model = transformers.AutoModel.from_pretrained(checkpoint).to(device())
    features = transformers.Wav2Vec2FeatureExtractor()

    @torch.inference_mode()
    def one(path: Path) -> np.ndarray:
        values = features(decode(path), sampling_rate=16_000, return_tensors="pt").input_values
        return model(values.to(device())).last_hidden_state[0].mean(0).cpu().numpy()

    for path in paths[:4]:
        one(path)
    return timed(lambda: np.stack([one(path) for path in paths]))


def fine_tune(waves: list[np.ndarray], y: np.ndarray, checkpoint: str, epochs: int) -> list[float]:
    """Returns the seconds of each epoch.

    As in the preset, it has frozen convolutions, batches of 8, no masking and no layer drop.
    """
    options = {"apply_spec_augment": False, "layerdrop": 0.0}
    model = transformers.AutoModel.from_pretrained(checkpoint, **options).to(device()).train()
    model.freeze_feature_encoder()
    head = torch.nn.Linear(model.config.hidden_size, 2).to(device())
    features = transformers.Wav2Vec2FeatureExtractor()
    optimiser = torch.optim.Adam(
        [weight for weight in (*model.parameters(), *head.parameters()) if weight.requires_grad],
        2e-5,
    )

    def epoch() -> None:
        for rows in np.array_split(
            np.random.default_rng(0).permutation(len(y)), math.ceil(len(y) / 8)
        ):
            values = features(
                [waves[row] for row in rows],
                sampling_rate=16_000,
                padding=True,
                return_tensors="pt",
            ).input_values
            logits = head(model(values.to(device())).last_hidden_state.mean(1))
            loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(y[rows]).to(device()))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()

    return [timed(epoch)[0] for _ in range(epochs)]


def select(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the seconds that MaxHerding takes to pick 50 rows, and the picks."""
    from skactiveml.pool import MaxHerding

    return timed(lambda: MaxHerding(missing_label=-1, random_state=0).query(X, y, batch_size=50))
