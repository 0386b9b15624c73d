"""FixMatch and FreeMatch: a confident guess on a clip is the target for an augmented copy."""

import torch
from torch import Tensor, nn

# The strong augmentations. Pitch is left out, because it may be what tells cries apart.
STRONG = ("white", "pink", "brown", "shift", "gain")
_MOMENTUM = 0.9  # FreeMatch's own 0.999 would barely move in the few hundred steps of a round


class FixMatch(nn.Module):
    """Sohn et al., 2020: one fixed threshold."""

    def __init__(self, classes: int, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold
        self.accepted = 0  # guesses of the last batch that reached their threshold

    def thresholds(self, proba: Tensor) -> Tensor:
        return torch.full_like(proba[0], self.threshold)

    def accepts(self, proba: Tensor) -> Tensor:
        """Returns whether each guess in `proba` (clips, classes) reaches its class's threshold."""
        confidence, guess = proba.max(1)
        return confidence >= self.thresholds(proba)[guess]

    def forward(self, proba: Tensor, strong_logits: Tensor) -> Tensor:
        guess = proba.argmax(1)
        accepted = self.accepts(proba)
        self.accepted = int(accepted.sum())
        self.observe(proba)
        return (
            nn.functional.cross_entropy(strong_logits, guess, reduction="none") * accepted
        ).mean()

    def observe(self, proba: Tensor) -> None:
        pass


class FreeMatch(FixMatch):
    """Wang et al., 2023: class c's threshold is t * p[c] / max(p).

    t and p are running means of the confidence and of the probabilities.
    """

    top: Tensor
    mean: Tensor

    def __init__(self, classes: int, threshold: float) -> None:
        super().__init__(classes, threshold)
        self.register_buffer("top", torch.tensor(1 / classes))
        self.register_buffer("mean", torch.full((classes,), 1 / classes))

    def thresholds(self, proba: Tensor) -> Tensor:
        return (self.top * self.mean / self.mean.max()).to(proba.device)

    def observe(self, proba: Tensor) -> None:
        self.top.lerp_(proba.amax(1).mean(), 1 - _MOMENTUM)
        self.mean.lerp_(proba.mean(0), 1 - _MOMENTUM)


CONSISTENCY = {"fixmatch": FixMatch, "freematch": FreeMatch}
