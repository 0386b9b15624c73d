"""Runs an exported model on clips. With an ONNX graph, nothing here imports torch."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models import serialization
from cryloop.serving import abstention
from cryloop.serving.gate import GATE_FILE, Gate
from cryloop_platform.config.loading import load_settings
from cryloop_platform.data.corpus import Clips, Sounds
from cryloop_platform.data.windowing import windows_of
from cryloop_platform.embedding.brought import SoundsWithVectors
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io.tables import normalize_key

DEFAULT_THRESHOLD = 0.5  # for a class that had none chosen on export


class OnnxModel:
    """An exported ONNX graph, which maps windows of audio to logits."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # A monitor idles between windows.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.intra_op_num_threads = 1  # one window is too little work to share
        try:
            self.session = onnxruntime.InferenceSession(
                path, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise serialization.UnreadableModel(
                f"Cannot read {path}: {error} Copy or export the model again."
            ) from error
        self.samples = self.session.get_inputs()[0].shape[1]

    def predict_proba(self, clips: Clips) -> np.ndarray:
        """Returns (clips, classes) probabilities, from the mean logits of each clip's windows."""
        logits = {}
        for row, wave in clips.waves():
            (by_window,) = self.session.run(None, {"windows": windows_of(wave, self.samples)})
            logits[row] = by_window.mean(0)
        means = np.array([logits[row] for row in range(len(clips))], float)
        odds = np.exp(means - means.max(1, keepdims=True))  # the small install has no SciPy
        return odds / odds.sum(1, keepdims=True)


class Predictor:
    """An exported model, with its gate, its threshold and its test of when to abstain.

    Args:
        folder: What `export model` wrote.
        preset: A preset that changes only the `clips` settings.
        overrides: The same as assignments, such as "clips.hop_s=1". A model that was made with
            the user's own code needs that named too, as in "model.network=net.py:Net".
    """

    def __init__(
        self, folder: Path, preset: str | Path | None = None, overrides: Iterable[str] = ()
    ) -> None:
        self.description = serialization.read_description(folder)
        wanted = load_settings(serialization.settings_of(folder), preset, overrides)
        fitted = serialization.settings_of(folder, wanted)
        if wanted.model_copy(update={"clips": fitted.clips}) != fitted:
            raise UserError(
                "An exported model's settings are fixed, but for how audio is cut, such as "
                "clips.hop_s, and for where the code is that its card names."
            )
        self.clips = wanted.clips
        if self.description["settings"]["level"] == "region":
            raise UserError(
                f"{folder} marks regions. Run it with `cryloop segment SOURCE --model {folder}`."
            )
        self.classes: list[str] = self.description["classes"]
        self.known = serialization.read_arrays(folder / "familiar.safetensors")
        self.gate: Gate | None = None
        if self.description.get("gate"):
            self.gate = Gate(**serialization.read_arrays(folder / GATE_FILE))
        graph = folder / "model.onnx"
        self.model: Any = (
            OnnxModel(graph) if graph.exists() else serialization.load_model(folder, wanted)
        )

    def detects(self, target: str | None = None) -> tuple[int, float]:
        """Returns the number of the class to listen for, and its threshold.

        The class is `target`, or else the one that the model was exported to detect.
        """
        exported = self.description.get("detection") or {}
        names = [normalize_key(name) for name in self.classes]
        name = normalize_key(target or exported.get("target", "cry"))
        if name not in names:
            raise unknown("class for --target", name, self.classes)
        if name == normalize_key(exported.get("target", "")):
            return names.index(name), exported["threshold"]
        return names.index(name), DEFAULT_THRESHOLD

    def predict(
        self, waves: Sequence[np.ndarray], vectors: np.ndarray | None = None
    ) -> tuple[np.ndarray, list[str]]:
        """Returns probabilities, (waves, classes), and each wave's reason to abstain, or "".

        A model that was trained on brought vectors needs `vectors`, (waves, width).
        """
        clips = Sounds(waves) if vectors is None else SoundsWithVectors(waves, vectors)
        proba = self.model.predict_proba(clips)
        if self.gate:
            proba = self.gate.applied(proba, clips)
        reasons = [abstention.reason_to_abstain(wave, self.known) for wave in waves]
        return proba, reasons

    def label(self, proba: np.ndarray) -> str:
        """Returns the class for one row of probabilities, (classes,).

        It is the likeliest, unless a threshold was chosen on export: that decides for the target.
        """
        if "asked_per_hour" not in (self.description.get("detection") or {}):
            return self.classes[int(proba.argmax())]
        target, threshold = self.detects()
        if proba[target] >= threshold:
            return self.classes[target]
        others = np.where(np.arange(len(proba)) == target, -1, proba)
        return self.classes[int(others.argmax())]
