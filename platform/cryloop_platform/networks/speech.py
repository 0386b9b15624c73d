"""Fine-tuning of a self-supervised speech encoder."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torchaudio.functional import preemphasis

from cryloop_platform.config.settings import ModelSettings
from cryloop_platform.data.corpus import Clips
from cryloop_platform.embedding.embedder import batches_by_length, padded
from cryloop_platform.embedding.encoders import load_encoder
from cryloop_platform.embedding.encoders.base import Encoder, valid
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import Numbered
from cryloop_platform.networks.base import Network
from cryloop_platform.networks.cuda_graphs import Replayed
from cryloop_platform.networks.frontends import Front
from cryloop_platform.system import devices

_FRAME_STEP = 4  # lengths are padded to a multiple, because kernels are set up anew for each shape
_REPLAYED_ROWS = 8  # a batch in a CUDA graph is padded to a multiple of this many clips
_REPLAYED_FRAMES = 64  # and to a power of two of at least this many frames
_FILLS_A_GPU = 4096  # from this many frames in a batch, a CUDA graph gains nothing


def _round_up(number: int, step: int) -> int:
    return number + -number % step


class _Convolutions(Front):
    """The encoder's frozen convolutions, which give (frames, channels) for each clip."""

    def __init__(self, encoder: Encoder, pre_emphasis: float) -> None:
        super().__init__()
        self.run = encoder.front  # only the method: the weights belong to the body
        self.pre_emphasis = pre_emphasis

    @torch.no_grad()
    def _batch(self, batch: list[Numbered]) -> list[tuple[int, Tensor]]:
        waves, lengths = padded([wave for _, wave in batch])
        waves = preemphasis(waves, self.pre_emphasis) * valid(lengths, waves.shape[1])
        with torch.autocast(
            waves.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"
        ):
            features, frames = self.run(waves, lengths)
        return [
            (row, clip[:count].clone())
            for (row, _), clip, count in zip(batch, features.cpu(), frames.tolist(), strict=True)
        ]

    def prepare(self, clips: Clips) -> Iterator[tuple[int, Tensor]]:
        return itertools.chain.from_iterable(
            devices.map_on_cores(self._batch, batches_by_length(clips.waves()))
        )


class Speech(Network):
    """An encoder with frozen convolutions, then its transformer, mean pooling and a linear head."""

    body: Encoder

    def __init__(self, settings: ModelSettings, classes: int, pretrained: bool) -> None:
        if not settings.checkpoint:
            raise UserError(
                "Fine-tuning needs model.checkpoint: "
                "a speech encoder such as facebook/wav2vec2-base."
            )
        encoder = load_encoder(settings.checkpoint, pretrained=pretrained)
        encoder.requires_grad_(not settings.frozen)
        for convolutions in encoder.convolutions():
            convolutions.requires_grad_(False)
        super().__init__(
            _Convolutions(encoder, settings.pre_emphasis), encoder, encoder.width, classes
        )
        self.replayed: Replayed | None = None

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.body.parameters()

    def replay_steps(self, is_wanted: bool) -> None:
        self.replayed = (
            Replayed(self.body, self._pooled) if is_wanted and self.body.can_replay else None
        )

    def _pooled(self, features: Tensor, frames: Tensor) -> Tensor:
        weights = valid(frames, features.shape[1]) / frames[:, None]
        return (weights[:, None] @ self.body.states(features, frames)[-1].float())[:, 0]

    def embed(self, inputs: Sequence[Tensor]) -> Tensor:
        features = nn.utils.rnn.pad_sequence(list(inputs), batch_first=True)
        device = self.classifier.weight.device
        count, longest = features.shape[:2]
        run: Callable[..., Tensor] = self._pooled
        rows = count
        size = _round_up(longest, _FRAME_STEP)
        if self.replayed and self.training and count * longest < _FILLS_A_GPU:
            # Padding is nearly free there, and every new shape is a new recording.
            run = self.replayed
            rows = _round_up(count, _REPLAYED_ROWS)
            size = max(_REPLAYED_FRAMES, 1 << (longest - 1).bit_length())
        lengths = [len(clip) for clip in inputs] + [1] * (rows - count)
        padding = (0, 0, 0, size - longest, 0, rows - count)
        batch = nn.functional.pad(features.to(device), padding)
        return run(batch, torch.tensor(lengths, device=device))[:count]
