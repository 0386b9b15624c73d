"""A network as a model: fitted by Lightning, calibrated on validation infants, and resumable."""

import functools
import itertools
import math
import os
import pkgutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.embedding.probe import is_alike
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.folds import validation_infants
from cryloop_platform.networks.base import Network
from cryloop_platform.networks.cnn import first_release_scales
from cryloop_platform.networks.frontends import Windows
from cryloop_platform.networks.own import OwnNetwork
from cryloop_platform.system import devices
from cryloop_platform.system.files import private_folder
from cryloop_platform.system.own_code import OwnCode, UnusableCode
from cryloop_platform.system.precision import training_precision
from cryloop_platform.training.batches import Epochs, Inputs
from cryloop_platform.training.calibrated import ABSENT_LOGIT, CalibratedNetwork
from cryloop_platform.training.checkpoint_path import checkpoint_path
from cryloop_platform.training.distributed import run_in_processes
from cryloop_platform.training.estimator import Arrays, Estimator, Outputs
from cryloop_platform.training.fixmatch import CONSISTENCY
from cryloop_platform.training.stage import Stage, one_hot, over_pool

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
_SAVED_PRECISION = "float32"  # so that a saved model answers the same on every machine


class NetworkModel(Estimator):
    """The network that `settings.model` names, for that many classes."""

    def __init__(self, settings: Settings, classes: int) -> None:
        name = settings.model.network
        if ":" in name or name.endswith(".py"):
            self.code = OwnCode.read(name, "model.network")
        elif name not in NETWORKS:
            raise unknown("network", name, NETWORKS)
        self.settings = settings
        self.classes = classes
        self.precision = training_precision(settings.training.precision)
        self.inverse_temperature = 1.0
        self.held_out_loss = math.inf  # calibrated, on the last stage's validation rows
        self.seen = np.ones(classes, bool)
        self._training_corpus: Corpus | None = None

    def _build(self, pretrained: bool) -> Network:
        torch.manual_seed(self.settings.seed)
        model = self.settings.model
        network: Network
        if self.code:
            network = OwnNetwork(self.code, model, self.classes)
        else:
            build = pkgutil.resolve_name(f"cryloop_platform.networks.{NETWORKS[model.network]}")
            network = build(model, self.classes, pretrained)
        network.front.precision = self.precision
        return network.to(devices.device())

    def fit(self, corpus: Corpus, y: np.ndarray, weights: np.ndarray) -> None:
        training = self.settings.training
        held = validation_infants(
            y, corpus.infants, training.validation_infants, self.settings.seed
        )
        self.y = y
        self.seen = np.isin(np.arange(self.classes), y)
        self.is_held = np.isin(corpus.infants, held)
        self.on_labels = Stage(one_hot(y, self.classes), weights, self.is_held, training)
        self.network = self._build(pretrained=True)
        self.inputs = Inputs(self.network.front, corpus)
        self._training_corpus = corpus
        self._start(self.on_labels)
        # Self-training is judged on the validation infants, so with it they must stay unheard.
        if training.refit_on_all and len(held) and self.settings.pseudo.method == "none":
            calibration = self.inverse_temperature, self.held_out_loss
            self.train_anew(replace(self.on_labels, is_held=np.zeros(len(y), bool)))
            self.inverse_temperature, self.held_out_loss = calibration

    def train_anew(self, stage: Stage) -> None:
        """Trains on a stage from the first weights, so that nothing of earlier stages is left."""
        self.network.load_state_dict(self._build(pretrained=True).state_dict())
        self._start(stage)

    def _start(self, stage: Stage) -> None:
        self.network.adapt(self.inputs.plain(stage.training_rows))
        self.train_on(stage)

    def train_on(self, stage: Stage) -> None:
        """Goes on from the present weights, and then calibrates on the stage's validation rows."""
        rows = len(stage.training_rows)
        steps = math.ceil(rows / stage.settings.batch)
        # Each process needs a clip of every batch.
        processes = min(stage.settings.processes, rows // steps)
        if processes > 1:
            self._train_in_processes(stage, processes)
        else:
            self._train_here(stage)
        self.inverse_temperature, self.held_out_loss = self.calibration_on(stage)

    def calibration_on(self, stage: Stage) -> tuple[float, float]:
        """Returns the inverse temperature for a stage's validation rows, and the loss under it.

        With no such rows, they are 1 and infinity.
        """
        if not len(stage.validation_rows):
            return 1.0, math.inf
        logits = self._logits(stage.validation_rows)
        factor = stage.inverse_temperature(logits)
        return factor, stage.validation_scores(logits * factor)["loss"]

    def refit(self, pseudo: np.ndarray) -> None:
        """Goes on from the present weights, with pseudo-labels beside the labels."""
        targets = one_hot(np.where(self.y >= 0, self.y, pseudo), self.classes)
        self.train_on(replace(self.on_labels, targets=targets, guesses=int((pseudo >= 0).sum())))

    def snapshot(self) -> Callable[[], None]:
        """Returns a function that undoes all training from now on."""
        weights = {name: value.clone() for name, value in self.network.state_dict().items()}
        inverse_temperature = self.inverse_temperature

        def restore() -> None:
            self.network.load_state_dict(weights)
            self.inverse_temperature = inverse_temperature

        return restore

    def fit_consistency(self, method: str, threshold: float) -> np.ndarray:
        consistency = CONSISTENCY[method](self.classes, threshold)
        stage = replace(self.on_labels, consistency=consistency)
        share = len(stage.training_rows) / max(len(stage.consistency_rows), 1)
        self.train_on(replace(stage, settings=over_pool(stage.settings, share)))
        # The thresholds apply to the network's own confidence, before calibration.
        proba = torch.from_numpy(self._logits(np.arange(len(self.y)))).softmax(1)
        is_accepted = consistency.cpu().accepts(proba).numpy() & (self.y < 0) & ~self.is_held
        return np.where(is_accepted, proba.argmax(1).numpy(), -1)

    def _logits(self, rows: np.ndarray) -> np.ndarray:
        return self._outputs(enumerate(self.inputs.plain(rows)), len(rows))[0]

    def _train_here(self, stage: Stage, processes: int = 1) -> None:
        # Imported late, because predicting needs no Lightning.
        from cryloop_platform.training.lightning_module import train
        from cryloop_platform.training.own_module import classifier_for

        def validate() -> dict[str, float]:
            rows = stage.validation_rows
            return stage.validation_scores(self._logits(rows)) if len(rows) else {}

        epochs = Epochs(self.inputs, stage, self.settings.seed, processes=processes)
        module = classifier_for(self.network, epochs, validate)
        train(module, self.precision, self._checkpoint(stage))
        self.network.load_state_dict(module.best, strict=False)
        self.network.to(devices.device())

    def _trained_parts(self, stage: Stage) -> torch.nn.Module:
        return torch.nn.ModuleList([self.network, stage.consistency or torch.nn.Identity()])

    def _train_in_processes(self, stage: Stage, processes: int) -> None:
        if 0 < torch.cuda.device_count() < processes:
            raise UserError(
                f"training.processes is {processes}, "
                f"and this machine has {torch.cuda.device_count()} GPUs."
            )
        corpus = self.inputs.corpus
        with tempfile.TemporaryDirectory(dir=private_folder(corpus.cache / "training")) as folder:
            shared = Path(folder, "weights.pt")
            parts = self._trained_parts(stage)
            torch.save(parts.state_dict(), shared)
            blank = NetworkModel(self.settings, self.classes)
            blank.seen, blank.code = self.seen, self.code
            work = functools.partial(blank._as_one_process, shared, corpus, stage, processes)
            run_in_processes(work, processes)
            parts.load_state_dict(torch.load(shared, "cpu", weights_only=True))

    def _as_one_process(self, shared: Path, corpus: Corpus, stage: Stage, processes: int) -> None:
        rank = int(os.environ["LOCAL_RANK"])
        if torch.cuda.is_available():
            torch.cuda.set_device(rank)
        self.network = self._build(pretrained=False)
        parts = self._trained_parts(stage)
        parts.load_state_dict(torch.load(shared, "cpu", weights_only=True))
        self.inputs = Inputs(self.network.front, corpus)
        self._train_here(stage, processes)
        if rank == 0:
            torch.save(parts.state_dict(), shared)

    def _checkpoint(self, stage: Stage) -> Path:
        """Returns a path named by all that decides the result, so no other training resumes it."""
        corpus = self.inputs.corpus
        job = self.settings.model_dump_json(include={"seed", "model", "pseudo"})
        job += stage.settings.model_dump_json() + type(stage.consistency).__name__
        job += self.code.digest if self.code else ""
        start = self.network.deciding_weights().detach().cpu().numpy()
        arrays = (corpus.keys, stage.targets, stage.is_held, start)
        return checkpoint_path(corpus.cache, job, arrays)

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
        if clips is self._training_corpus:
            inputs = enumerate(self.inputs.plain(np.arange(len(clips))))
            logits, embeddings = self._outputs(inputs, len(clips))
        else:
            with self._as_saved():
                logits, embeddings = self._outputs(self.network.front.prepare(clips), len(clips))
        return Outputs(softmax(logits * self.inverse_temperature, axis=1), embeddings)

    @contextmanager
    def _as_saved(self) -> Iterator[None]:
        """Computes as a loaded model does, so that a score is that of the model which is kept."""
        in_training = self.precision
        self.precision = self.network.front.precision = _SAVED_PRECISION
        try:
            yield
        finally:
            self.precision = self.network.front.precision = in_training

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
        if isinstance(self.network, OwnNetwork):
            weights["probe"] = self.network.probe()
        return {**weights, "sharpness": np.array(self.inverse_temperature), "seen": self.seen}

    def load_state(self, state: Arrays) -> None:
        self.precision = _SAVED_PRECISION
        self.network = self._build(pretrained=False)
        saved = {
            name: torch.from_numpy(state[f"network.{name}"])
            for name in self.network.state_dict()
            if f"network.{name}" in state
        }
        if isinstance(self.network, OwnNetwork):
            _load_own(self.network, saved, state["probe"])
        else:
            self.network.load_state_dict(first_release_scales(self.network) | saved)
        self.inverse_temperature = state["sharpness"].item()
        self.seen = state["seen"]


def _load_own(network: OwnNetwork, saved: dict[str, Tensor], probe: np.ndarray) -> None:
    """Loads weights into the user's network, and refuses one that then computes something else."""
    with suppress(RuntimeError):  # its layers are others
        network.load_state_dict(saved)
        if is_alike(network.probe(), probe):
            return
    raise UnusableCode(
        f"{network.body.code} is not the network that this model was trained with. "
        "Name the file as it was then, or train again."
    )
