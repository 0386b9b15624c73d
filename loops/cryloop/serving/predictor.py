"""An exported model at work. With an ONNX graph, nothing here imports torch."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from cryloop.models import serialization
from cryloop.serving import abstention
from cryloop_platform.config.loading import load_settings
from cryloop_platform.data.corpus import Clips, Sounds
from cryloop_platform.data.windowing import windows_of
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io.tables import normalize_key


class OnnxModel:
    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry(
            "session.intra_op.allow_spinning", "0"
        )  # a monitor idles between windows
        options.intra_op_num_threads = 1  # one window is too little work to share
        self.session = onnxruntime.InferenceSession(
            path, options, providers=["CPUExecutionProvider"]
        )
        self.samples = self.session.get_inputs()[0].shape[1]

    def predict_proba(self, clips: Clips) -> np.ndarray:
        logits = {
            row: self.session.run(None, {"windows": windows_of(wave, self.samples)})[0].mean(0)
            for row, wave in clips.waves()
        }
        return softmax(np.array([logits[row] for row in range(len(clips))], float), axis=1)


class Predictor:
    def __init__(
        self, folder: Path, preset: str | Path | None = None, overrides: Iterable[str] = ()
    ) -> None:
        self.description = serialization.read_description(folder)
        fitted = serialization.settings_of(folder)
        wanted = load_settings(fitted, preset, overrides)
        if wanted.model_copy(update={"clips": fitted.clips}) != fitted:
            raise UserError(
                "An exported model's settings are fixed, but for how audio is cut, such as clips.hop_s."
            )
        self.clips = wanted.clips
        if self.description["settings"]["level"] == "region":
            raise UserError(
                f"{folder} marks regions. Run it with `cryloop segment SOURCE --model {folder}`."
            )
        self.classes: list[str] = self.description["classes"]
        self.known = serialization.read_arrays(folder / "familiar.safetensors")
        self.model: Any = (
            OnnxModel(folder / "model.onnx")
            if (folder / "model.onnx").exists()
            else serialization.load_model(folder)
        )

    def detects(self, target: str | None = None) -> tuple[int, float]:
        """The class to listen for, and its threshold: the exported one, or one half for another class."""
        exported = self.description["detection"] or {}
        names = [normalize_key(name) for name in self.classes]
        if (name := normalize_key(target or exported.get("target", "cry"))) not in names:
            raise unknown("class for --target", name, self.classes)
        return names.index(name), exported["threshold"] if name == normalize_key(
            exported.get("target", "")
        ) else 0.5

    def predict(self, waves: Sequence[np.ndarray]) -> tuple[np.ndarray, list[str]]:
        """Probabilities, and for each clip why they should not be believed, if so."""
        return self.model.predict_proba(Sounds(waves)), [
            abstention.reason_to_abstain(wave, self.known) for wave in waves
        ]

    def label(self, proba: np.ndarray) -> str:
        """A threshold that was set on export decides for the target."""
        if "asked_per_hour" not in (self.description["detection"] or {}):
            return self.classes[int(proba.argmax())]
        target, threshold = self.detects()
        return self.classes[
            target
            if proba[target] >= threshold
            else int(np.where(np.arange(len(proba)) == target, -1, proba).argmax())
        ]
