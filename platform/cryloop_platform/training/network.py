"""A network as a model: fitted by Lightning, calibrated on validation infants, and resumable."""

import functools
import hashlib
import itertools
import math
import os
import pkgutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from scipy.special import log_softmax, softmax
from torch import Tensor

from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.calibration import balanced_weights, fit_inverse_temperature
from cryloop_platform.evaluation.folds import validation_infants
from cryloop_platform.networks.base import Network
from cryloop_platform.networks.frontends import Windows
from cryloop_platform.system import devices
from cryloop_platform.system.files import private_folder
from cryloop_platform.system.precision import training_precision
from cryloop_platform.training.batches import Epochs, Inputs
from cryloop_platform.training.calibrated import ABSENT_LOGIT, CalibratedNetwork
from cryloop_platform.training.distributed import run_in_processes
from cryloop_platform.training.estimator import Arrays, Estimator, Outputs
from cryloop_platform.training.fixmatch import CONSISTENCY, FixMatch

NETWORKS = {
    "light_cnn": "cnn:light_cnn",
    "cnn1": "cnn:cnn1",
    "cnn3": "cnn:cnn3",
    "backbone": "cnn:backbone",
    "textures": "stats_pooling:Textures",
    "ssl": "speech:Speech",
    "fusion_input": "fusion:fusion_input",
    "fusion_learned": "fusion:fusion_learned",
}
_SORTED_CLIPS = 128  # predicted in order of length, which saves padding
_CPU_BATCH = 4  # clips that one core predicts at once


class NetworkModel(Estimator):
    """The network that `settings.model` names, for that many classes."""

    def __init__(self, settings: Settings, classes: int) -> None:
        if settings.model.network not in NETWORKS:
            raise unknown("network", settings.model.network, NETWORKS)
        self.settings = settings
        self.classes = classes
        self.precision = training_precision(settings.training.precision)
        self.inverse_temperature = 1.0
        self.seen = np.ones(classes, bool)
        self._training_corpus: Corpus | None = None

    def _build(self, pretrained: bool) -> Network:
        torch.manual_seed(self.settings.seed)
        build = pkgutil.resolve_name(
            f"cryloop_platform.networks.{NETWORKS[self.settings.model.network]}"
        )
        network = build(self.settings.model, self.classes, pretrained)
        network.front.precision = self.precision
        return network.to(devices.device())

    def _attach(self, corpus: Corpus, y: np.ndarray, weights: np.ndarray) -> None:
        self.inputs = Inputs(self.network.front, corpus)
        self._training_corpus = corpus
        self.y = y
        self.weights = weights
        self.seen = np.isin(np.arange(self.classes), y)
        held = validation_infants(
            y, corpus.infants, self.settings.training.validation_infants, self.settings.seed
        )
        self.is_held = np.isin(corpus.infants, held)
        self.can_judge = bool(len(held))

    def fit(self, corpus: Corpus, y: np.ndarray, weights: np.ndarray) -> None:
        self.network = self._build(pretrained=True)
        self._attach(corpus, y, weights)
        self.network.adapt(self.inputs.plain(np.flatnonzero((y >= 0) & ~self.is_held)))
        self.held_out_loss = self._train(y, weights, None)
        # Self-training is judged on the validation infants, so with it they must stay unheard.
        if (
            self.settings.training.refit_on_all
            and self.can_judge
            and self.settings.pseudo.method == "none"
        ):
            training = self.settings.training.model_copy(update={"validation_infants": 0})
            on_all = NetworkModel(
                self.settings.model_copy(update={"training": training}), self.classes
            )
            on_all.fit(corpus, y, weights)
            self.network = on_all.network

    def refit(self, pseudo: np.ndarray) -> None:
        """Goes on from the present weights, with pseudo-labels beside the labels."""
        targets = np.where(self.y >= 0, self.y, pseudo)
        weights = np.where(self.y >= 0, self.weights, 1.0)
        self.held_out_loss = self._train(targets, weights, None)

    def snapshot(self) -> Callable[[], None]:
        weights = {name: value.clone() for name, value in self.network.state_dict().items()}
        inverse_temperature = self.inverse_temperature

        def restore() -> None:
            self.network.load_state_dict(weights)
            self.inverse_temperature = inverse_temperature

        return restore

    def fit_consistency(self, method: str, threshold: float) -> np.ndarray:
        consistency = CONSISTENCY[method](self.classes, threshold)
        self.held_out_loss = self._train(self.y, self.weights, consistency)
        return consistency.thresholds(torch.zeros(1, self.classes)).numpy()

    def _train(
        self, targets: np.ndarray, weights: np.ndarray, consistency: FixMatch | None
    ) -> float:
        """Returns the calibrated validation loss, or infinity with no validation infants."""
        rows = int(((targets >= 0) & ~self.is_held).sum())
        steps = math.ceil(rows / self.settings.training.batch)
        # Each process needs a clip of every batch.
        processes = min(self.settings.training.processes, rows // steps)
        if processes > 1:
            self._train_in_processes(targets, weights, consistency, processes)
        else:
            self._train_here(targets, weights, consistency)
        if not self.can_judge:
            return np.inf
        logits, truth = self._validation()
        self.inverse_temperature = fit_inverse_temperature(logits, truth)
        return _held_out(logits * self.inverse_temperature, truth)["loss"]

    def _validation(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero((self.y >= 0) & self.is_held)
        return self._outputs(enumerate(self.inputs.plain(rows)), len(rows))[0], self.y[rows]

    def _train_here(
        self,
        targets: np.ndarray,
        weights: np.ndarray,
        consistency: FixMatch | None,
        processes: int = 1,
    ) -> None:
        from cryloop_platform.training.lightning_module import (  # predicting needs no Lightning
            Classifier,
            train,
        )

        rows = np.flatnonzero((targets >= 0) & ~self.is_held)
        balanced = np.zeros(len(targets))
        balanced[rows] = balanced_weights(targets[rows], weights[rows] / weights[rows].mean())
        unlabelled = np.zeros(0, int)
        if consistency:
            unlabelled = np.flatnonzero((targets < 0) & ~self.is_held)
        epochs = Epochs(
            self.inputs,
            rows,
            targets,
            balanced,
            unlabelled,
            self.settings.training,
            self.settings.seed,
            processes=processes,
        )
        module = Classifier(
            self.network,
            epochs,
            lambda: _held_out(*self._validation()) if self.can_judge else {},
            consistency,
        )
        train(module, self.precision, self._checkpoint(targets, consistency))
        self.network.load_state_dict(module.best, strict=False)
        self.network.to(devices.device())

    def _train_in_processes(
        self, targets: np.ndarray, weights: np.ndarray, consistency: FixMatch | None, processes: int
    ) -> None:
        if 0 < torch.cuda.device_count() < processes:
            raise UserError(
                f"training.processes is {processes}, "
                f"and this machine has {torch.cuda.device_count()} GPUs."
            )
        with tempfile.TemporaryDirectory(
            dir=private_folder(self.inputs.corpus.cache / "training")
        ) as folder:
            shared = Path(folder, "weights.pt")
            both = torch.nn.ModuleList([self.network, consistency or torch.nn.Identity()])
            torch.save(both.state_dict(), shared)
            blank = NetworkModel(self.settings, self.classes)
            data = (self.inputs.corpus, self.y, self.weights)
            run_in_processes(
                functools.partial(
                    blank._as_one_process, shared, data, targets, weights, consistency, processes
                ),
                processes,
            )
            both.load_state_dict(torch.load(shared, "cpu", weights_only=True))

    def _as_one_process(
        self,
        shared: Path,
        data: tuple[Corpus, np.ndarray, np.ndarray],
        targets: np.ndarray,
        weights: np.ndarray,
        consistency: FixMatch | None,
        processes: int,
    ) -> None:
        rank = int(os.environ["LOCAL_RANK"])
        if torch.cuda.is_available():
            torch.cuda.set_device(rank)
        self.network = self._build(pretrained=False)
        both = torch.nn.ModuleList([self.network, consistency or torch.nn.Identity()])
        both.load_state_dict(torch.load(shared, "cpu", weights_only=True))
        self._attach(*data)
        self._train_here(targets, weights, consistency, processes)
        if rank == 0:
            torch.save(both.state_dict(), shared)

    def _checkpoint(self, targets: np.ndarray, consistency: FixMatch | None) -> Path:
        """Returns a path named by all that decides the result, so no other training resumes it."""
        job = (
            self.settings.model_dump_json(include={"seed", "model", "training", "pseudo"})
            + type(consistency).__name__
        )
        start = self.network.classifier.weight.detach().cpu().numpy()
        digest = hashlib.sha256(
            job.encode() + self.inputs.corpus.keys.tobytes() + targets.tobytes() + start.tobytes()
        )
        return (
            private_folder(self.inputs.corpus.cache / "training")
            / f"{digest.hexdigest()[:16]}.ckpt"
        )

    @torch.no_grad()
    def _outputs(
        self, inputs: Iterable[tuple[int, Tensor]], count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Logits and embeddings, in row order."""
        self.network.eval()
        numbered = iter(inputs)
        found: dict[int, Tensor] = {}
        while held := sorted(
            itertools.islice(numbered, _SORTED_CLIPS), key=lambda item: len(item[1])
        ):
            size = _CPU_BATCH if devices.device().type == "cpu" else len(held)
            batches = [held[at : at + size] for at in range(0, len(held), size)]
            for batch, embedded in zip(
                batches, devices.map_on_cores(self._embedded, batches), strict=True
            ):
                found.update(zip((row for row, _ in batch), embedded, strict=True))
        embeddings = torch.stack([found[row] for row in range(count)])
        logits = self.network.classifier(embeddings).cpu().numpy()
        return np.where(self.seen, logits, ABSENT_LOGIT), embeddings.cpu().numpy()

    @torch.no_grad()
    def _embedded(self, batch: list[tuple[int, Tensor]]) -> Tensor:
        with torch.autocast(
            devices.device().type, torch.bfloat16, enabled=self.precision == "bfloat16"
        ):
            return self.network.embed([clip for _, clip in batch]).float()

    def outputs(self, clips: Clips) -> Outputs:
        inputs: Iterable[tuple[int, Tensor]]
        if clips is self._training_corpus:
            inputs = enumerate(self.inputs.plain(np.arange(len(clips))))
        else:
            inputs = self.network.front.prepare(clips)
        logits, embeddings = self._outputs(inputs, len(clips))
        return Outputs(softmax(logits * self.inverse_temperature, axis=1), embeddings)

    def calibrated_network(self) -> CalibratedNetwork | None:
        front = self.network.front
        if not isinstance(front, Windows):
            return None
        return CalibratedNetwork(self.network, front.samples, self.inverse_temperature, self.seen)

    def state(self) -> Arrays:
        weights = {
            f"network.{name}": value.cpu().numpy()
            for name, value in self.network.state_dict().items()
        }
        return {**weights, "sharpness": np.array(self.inverse_temperature), "seen": self.seen}

    def load_state(self, state: Arrays) -> None:
        self.precision = "float32"  # so that a saved model answers the same on every machine
        self.network = self._build(pretrained=False)
        self.network.load_state_dict(
            {name: torch.from_numpy(state[f"network.{name}"]) for name in self.network.state_dict()}
        )
        self.inverse_temperature = state["sharpness"].item()
        self.seen = state["seen"]


def _held_out(logits: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Returns the loss and the error rate, with every class weighing the same."""
    weights = balanced_weights(y)
    loss = -np.average(log_softmax(logits, axis=1)[np.arange(len(y)), y], weights=weights)
    return {"loss": float(loss), "error": float(np.average(logits.argmax(1) != y, weights=weights))}
