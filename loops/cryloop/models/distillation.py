"""The default self-training of a network: the head teaches it, and then it teaches itself."""

import math
from dataclasses import replace

import numpy as np

from cryloop.models.protocol import Model
from cryloop.models.student import evidence_of_labels, may_self_train, try_student
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.store.results import Evidence, Verdict
from cryloop_platform.training.network import NetworkModel
from cryloop_platform.training.stage import Stage, over_pool

_ENOUGH_LABELS = 30  # of validation infants, from which those judge in place of the head's guesses
_OWN_SHARE = 0.5  # of the network's own guess in a target, once it teaches itself
_SELF_TRAINING_EPOCHS = 1 / 3  # as a share of the epochs under the head
# Neither changes what a voice is like, so they are safe for a diagnosis.
_SELF_TRAINING_CHANGES = ["shift", "gain"]
_CHANGE_CHANCE = 0.5  # of each
_FINAL_RATE = 0.1  # as a share of the first rate; falling steps let the weights settle


class Distillation:
    """Teaches a network that has been fitted on the labels alone.

    The labels of validation infants are hidden from the head, so that none reaches the network
    through it. With few labels, the validation infants are ones who have none, and the head's
    guesses about them choose the epoch, calibrate and judge. Every label then trains.

    Args:
        network: Fitted on `training`. It becomes each student that is kept.
        head: The first teacher, which is fitted here.
        training: The labelled clips and the pool.

    Attributes:
        pseudo: (rows,), the likeliest class of each guess that taught the network, or -1.
    """

    def __init__(self, network: NetworkModel, head: Model, training: Labelled) -> None:
        self.network = network
        self.training = training
        self.pseudo = np.full(len(training), -1)
        self.is_held, self.evidence = _validation(network, training)
        self.is_guessed = (training.y < 0) & ~self.is_held
        head.fit(replace(training, y=np.where(self.is_held, -1, training.y)))
        head.self_train()
        self.head_proba = head.predict_proba(training.corpus)

    def learn_from_head(self) -> Verdict:
        """Trains the network from the start, on the labels and the head's probabilities."""
        stage = self._stage(self.head_proba)
        _, self.network.held_out_loss = self.network.calibration_on(stage)
        verdict = try_student(
            self.network, "default", lambda: self.network.train_anew(stage), self.evidence, "head"
        )
        return self._noted(verdict, stage)

    def learn_from_itself(self) -> Verdict | None:
        """Trains on, with changed audio, towards a mean of its own guesses and the head's.

        Returns None, and trains nothing, where no validation infant could judge the result.
        """
        if not may_self_train(self.network, "default"):
            return None
        own = self.network.outputs(self.training.corpus).proba
        stage = self._stage(_OWN_SHARE * own + (1 - _OWN_SHARE) * self.head_proba)
        changes = {
            "epochs": math.ceil(stage.settings.epochs * _SELF_TRAINING_EPOCHS),
            "augment": _SELF_TRAINING_CHANGES,
            "augment_chance": _CHANGE_CHANCE,
            "schedule": "linear",
            "final_rate": stage.settings.rate * _FINAL_RATE,
        }
        stage = replace(stage, settings=stage.settings.model_copy(update=changes))
        verdict = try_student(
            self.network, "default", lambda: self.network.train_on(stage), self.evidence
        )
        return self._noted(verdict, stage)

    def _stage(self, guesses: np.ndarray) -> Stage:
        """Returns the stage that trains on the labels, and on `guesses` (rows, classes)."""
        on_labels = self.network.on_labels
        is_labelled = self.training.y >= 0
        targets = np.where(is_labelled[:, None], on_labels.targets, guesses)
        if self.evidence["source"] == "head":
            targets[self.is_held] = self.head_proba[self.is_held]
            targets[self.is_held & is_labelled] = 0  # the first network may have learnt those
        else:
            targets[self.is_held & ~is_labelled] = 0
        settings = over_pool(on_labels.settings, is_labelled.mean())
        guessed = int(self.is_guessed.sum())
        return Stage(targets, on_labels.weights, self.is_held, settings, guesses=guessed)

    def _noted(self, verdict: Verdict, stage: Stage) -> Verdict:
        if verdict["is_kept"]:
            self.pseudo = np.where(self.is_guessed, stage.targets.argmax(1), -1)
        return verdict


def _validation(network: NetworkModel, training: Labelled) -> tuple[np.ndarray, Evidence]:
    """Returns the rows of the students' validation infants, and what judges on them."""
    of_labels = evidence_of_labels(training, network.is_held)
    settings = network.settings
    is_held = _least_labelled(training, settings.training.validation_infants, settings.seed)
    guessed = training.corpus.infants[is_held & (training.y < 0)]
    if of_labels["count"] >= min(_ENOUGH_LABELS, len(guessed)):
        return network.is_held, of_labels
    return is_held, Evidence(source="head", count=len(guessed), infants=len(np.unique(guessed)))


def _least_labelled(training: Labelled, share: float, seed: int) -> np.ndarray:
    """Returns the rows of a share of the pool's infants, those with the fewest labels.

    No row is returned if a class would be left with no label.
    """
    y = training.y
    # By first clip, an order that does not depend on the order in which infants were ingested.
    _, first, infant = np.unique(training.corpus.infants, return_index=True, return_inverse=True)
    in_pool = np.unique(infant[y < 0])
    shuffled = np.random.default_rng(seed).permutation(in_pool[np.argsort(first[in_pool])])
    labels = np.bincount(infant, y >= 0)[shuffled]
    held = shuffled[np.argsort(labels, kind="stable")][: math.ceil(share * len(in_pool))]
    is_held = np.isin(infant, held)
    if set(y[~is_held & (y >= 0)]) != set(y[y >= 0]):
        return np.zeros(len(y), bool)
    return is_held
