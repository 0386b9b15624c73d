"""A self-supervised speech encoder, fine-tuned: frozen convolutions, the transformer, mean pooling, a linear head."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torchaudio.functional import preemphasis

from cryloop_platform.config.settings import ModelSettings
from cryloop_platform.data.corpus import Clips
from cryloop_platform.embedding.embedder import batches_by_length, padded, pool
from cryloop_platform.embedding.encoders import load_encoder
from cryloop_platform.embedding.encoders.base import Encoder, valid
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import Numbered
from cryloop_platform.networks.base import Network
from cryloop_platform.networks.cuda_graphs import Replayed
from cryloop_platform.networks.frontends import Front
from cryloop_platform.system import devices

_FRAME_STEP = 4  # few distinct shapes, because kernels are set up anew for each
_REPLAYED_ROWS, _REPLAYED_FRAMES = 8, 64
_FILLS_A_GPU = 4096  # frames in a batch


class _Convolutions(Front):
    def __init__(self, encoder: Encoder, pre_emphasis: float) -> None:
        super().__init__()
        self.run, self.pre_emphasis = encoder.front, pre_emphasis  # the weights belong to the body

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
    body: Encoder

    def __init__(self, settings: ModelSettings, classes: int, pretrained: bool) -> None:
        if not settings.checkpoint:
            raise UserError(
                "Fine-tuning needs model.checkpoint: a speech encoder such as facebook/wav2vec2-base."
            )
        encoder = load_encoder(settings.checkpoint, pretrained=pretrained).requires_grad_(
            not settings.frozen
        )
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
        return pool(self.body.states(features, frames)[-1], weights[:, None], "mean")

    def embed(self, inputs: Sequence[Tensor]) -> Tensor:
        features = nn.utils.rnn.pad_sequence(list(inputs), batch_first=True)
        device = self.classifier.weight.device
        count, longest = features.shape[:2]
        run: Callable[..., Tensor] = self._pooled
        rows, size = count, longest + -longest % _FRAME_STEP
        if self.replayed and self.training and count * longest < _FILLS_A_GPU:
            # Padding is nearly free there, and every new shape is a new recording.
            run, rows = self.replayed, count + -count % _REPLAYED_ROWS
            size = max(_REPLAYED_FRAMES, 1 << (longest - 1).bit_length())
        frames = torch.tensor([*map(len, inputs), *[1] * (rows - count)], device=device)
        return run(
            nn.functional.pad(features.to(device), (0, 0, 0, size - longest, 0, rows - count)),
            frames,
        )[:count]
