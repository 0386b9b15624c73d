"""The default head on unit vectors: kernel regression, and the two steps by which it learns from the pool."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from cryloop.models.head.regression import MAX_CENTRES, Regression, kernel, spread_sample
from cryloop.models.pseudo_labels import most_confident
from cryloop_platform.embedding.neighbours import nearest
from cryloop_platform.evaluation.calibration import balanced_weights

_ACCEPTED = 0.9
_CENTROID_TRUST, _GATE, _COHERENT = 0.5, 2, 0.15
_VOTERS, _VOTE_SHARE, _VOTE_SHARPNESS = 8, 0.4, 5
_RARE_BOOST = 0.3


@dataclass(frozen=True)
class Head:
    """A kernel part, a linear part and the vote of the nearest pool clips, scaled to a deviation of 1 on the pool."""

    sharpness: np.ndarray
    centres: np.ndarray
    coefficients: np.ndarray
    linear: np.ndarray
    bias: np.ndarray
    voters: np.ndarray
    votes: np.ndarray
    shares: np.ndarray  # of the classes in the pool, as far as the head can tell

    def _smooth(self, vectors: np.ndarray) -> np.ndarray:
        return (
            kernel(vectors @ self.centres.T, self.sharpness.item()) @ self.coefficients
            + vectors @ self.linear
            + self.bias
        )

    def _voted(self, vectors: np.ndarray) -> np.ndarray:
        similarity, rows = nearest(vectors, self.voters, _VOTERS)
        return np.einsum(
            "nk,nkc->nc", softmax(_VOTE_SHARPNESS * similarity, axis=1), self.votes[rows]
        )

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        scores = self._smooth(vectors)
        return (
            (1 - _VOTE_SHARE) * scores + _VOTE_SHARE * self._voted(vectors)
            if len(self.voters)
            else scores
        )

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        """Kernel scores fade where labels are sparse, as those of a rare class are; scaling them up evens recall."""
        classes = len(self.shares)
        above_none = self.scores(vectors) + 1 / np.sqrt(classes - 1)
        return np.where(
            above_none > 0, above_none * (classes * self.shares + 0.02) ** -_RARE_BOOST, above_none
        )


class Teacher:
    """Holds one fit's labelled rows and its sample of the pool, so that a head can be fitted and then improved."""

    def __init__(
        self,
        vectors: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
        sample: np.ndarray,
        sharpness: float,
    ) -> None:
        """`y` counts classes from 0, each of them present; it is -1 where unlabelled."""
        known, self.classes = np.flatnonzero(y >= 0), y.max() + 1
        self.labelled = vectors[known]
        self.targets = np.eye(self.classes)[y[known]] - 1 / self.classes
        self.pool, self.pool_y, self.sharpness = vectors[sample], y[sample], sharpness
        chosen = spread_sample(y[known], MAX_CENTRES)
        self.centres = self.labelled[chosen]
        to_centres = kernel(self.labelled @ self.centres.T, sharpness)
        self.regression = Regression(
            to_centres,
            to_centres[chosen],
            balanced_weights(y[known], weights[known]),
            groups[known],
        )

    def _head(self, linear: np.ndarray, bias: np.ndarray) -> Head:
        """The kernel part fits whatever the linear part leaves of the labels."""
        coefficients = self.regression.coefficients(self.targets - self.labelled @ linear - bias)
        head = Head(
            np.array(self.sharpness),
            self.centres,
            coefficients,
            linear,
            bias,
            self.pool[:0],
            self.targets[:0],
            bias,
        )
        scores = head.scores(self.pool)
        scale = scores.std() + 1e-9
        shares = softmax(4 * scores / scale, axis=1).mean(0)
        return replace(
            head,
            coefficients=coefficients / scale,
            linear=linear / scale,
            bias=bias / scale,
            shares=shares,
        )

    def supervised(self) -> Head:
        return self._head(np.zeros((self.pool.shape[1], self.classes)), np.zeros(self.classes))

    def _beliefs(self, head: Head) -> np.ndarray:
        return np.where(
            self.pool_y[:, None] >= 0,
            np.eye(self.classes)[self.pool_y],
            softmax(2 * head.scores(self.pool), axis=1),
        )

    def self_trained(self, head: Head) -> tuple[Head, np.ndarray]:
        """The next head, and the pseudo-label of each row of the sample that taught it."""
        beliefs = self._beliefs(head)
        pseudo = most_confident(beliefs, self.pool_y, _ACCEPTED)
        used = (pseudo >= 0) | (self.pool_y >= 0)
        head = self._head(*self._centroid_rule(beliefs**1.5 * used[:, None]))
        beliefs = self._beliefs(head)
        votes = beliefs / np.sqrt(beliefs.mean(0))
        head = replace(
            head, voters=self.pool, votes=votes / votes.sum(1, keepdims=True) - 1 / self.classes
        )
        return replace(head, votes=head.votes / (head._voted(self.pool).std() + 1e-9)), pseudo

    def _centroid_rule(self, membership: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A linear discriminant between the pool's class means, weighted by how much of the real labels it explains.

        That weight is the back-off: where a class joins unlike sounds, its mean says little and the weight falls.
        """
        means = (membership / (membership.sum(0) + 1e-12)).T @ self.pool
        offsets = means - means.mean(0)
        moment = self.pool.T @ self.pool
        linear = np.linalg.solve(
            moment * len(moment) / moment.trace() + np.eye(len(moment)), offsets.T
        )
        linear /= np.sqrt((linear * offsets.T).sum(0)) + 1e-12
        linear -= linear.mean(1, keepdims=True)
        bias = -means.mean(0) @ linear
        fitted = self.labelled @ linear + bias
        surprise = self.regression.surprise(self.targets)
        own = self.regression.surprise(fitted)
        slope = max((fitted * surprise).sum(), 0) / ((fitted * own).sum() + 1e-12)
        explained = slope * (fitted * surprise).sum() / (self.targets * surprise).sum()
        trust = _CENTROID_TRUST * slope * explained**_GATE * self._coherence()
        return trust * linear, trust * bias

    def _coherence(self) -> float:
        """From 0 to 1: how much more alike labelled clips are within a class than across classes."""
        members = np.eye(self.classes)[self.targets.argmax(1)]
        counts, sums = members.sum(0), members.T @ self.labelled
        if not (pairs := counts @ (counts - 1)):
            return 1.0
        within = (np.square(sums).sum() - len(members)) / pairs
        across = (np.square(sums.sum(0)).sum() - np.square(sums).sum()) / (
            len(members) ** 2 - counts @ counts
        )
        return float(np.clip((within - across) / _COHERENT, 0, 1))
