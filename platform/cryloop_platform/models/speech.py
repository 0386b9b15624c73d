"""A self-supervised speech encoder, fine-tuned: frozen convolutions, the transformer, mean pooling, a linear head."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torchaudio.functional import preemphasis

from cryloop_platform import hardware
from cryloop_platform.corpus import Clips, Numbered
from cryloop_platform.embedding import batches_by_length, padded, pool
from cryloop_platform.encoders import load_encoder
from cryloop_platform.encoders.base import Encoder, valid
from cryloop_platform.errors import UserError
from cryloop_platform.models.fronts import Front
from cryloop_platform.models.network import Network
from cryloop_platform.settings import ModelSettings

_FRAME_STEP = 4  # few distinct shapes, because kernels are set up anew for each


class _Convolutions(Front):
    def __init__(self, encoder: Encoder, pre_emphasis: float) -> None:
        super().__init__()
        self.run, self.pre_emphasis = encoder.front, pre_emphasis  # the weights belong to the body

    @torch.no_grad()
    def _batch(self, batch: list[Numbered]) -> list[tuple[int, Tensor]]:
        waves, lengths = padded([wave for _, wave in batch])
        waves = preemphasis(waves, self.pre_emphasis) * valid(lengths, waves.shape[1])
        with torch.autocast(waves.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            features, frames = self.run(waves, lengths)
        return [
            (row, clip[:count].clone())
            for (row, _), clip, count in zip(batch, features.cpu(), frames.tolist(), strict=True)
        ]

    def prepare(self, clips: Clips) -> Iterator[tuple[int, Tensor]]:
        return itertools.chain.from_iterable(hardware.map_on_cores(self._batch, batches_by_length(clips.waves())))


class Speech(Network):
    body: Encoder

    def __init__(self, settings: ModelSettings, classes: int, pretrained: bool) -> None:
        if not settings.checkpoint:
            raise UserError("Fine-tuning needs model.checkpoint: a speech encoder such as facebook/wav2vec2-base.")
        encoder = load_encoder(settings.checkpoint, pretrained=pretrained).requires_grad_(not settings.frozen)
        for convolutions in encoder.convolutions():
            convolutions.requires_grad_(False)
        super().__init__(_Convolutions(encoder, settings.pre_emphasis), encoder, encoder.width, classes)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.body.parameters()

    def embed(self, inputs: Sequence[Tensor]) -> Tensor:
        device = self.classifier.weight.device
        frames = torch.tensor([len(clip) for clip in inputs], device=device)
        features = nn.utils.rnn.pad_sequence(list(inputs), batch_first=True).to(device)
        features = nn.functional.pad(features, (0, 0, 0, -features.shape[1] % _FRAME_STEP))
        weights = valid(frames, features.shape[1]) / frames[:, None]
        return pool(self.body.states(features, frames)[-1], weights[:, None], "mean")
