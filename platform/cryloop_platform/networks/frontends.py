"""The frozen first part of every model, which turns audio into one tensor a clip.

Its output can be kept between epochs.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from cryloop_platform.config.settings import ModelSettings
from cryloop_platform.data.corpus import Clips, Vectoriser
from cryloop_platform.data.vector_cache import cache_name
from cryloop_platform.data.windowing import windows_of
from cryloop_platform.embedding.pretrained import image_backbone
from cryloop_platform.errors import UserError
from cryloop_platform.features import gfcc, harmonic
from cryloop_platform.features.spectral import IMAGES, decibels, min_max
from cryloop_platform.io.audio import RATE, Numbered
from cryloop_platform.system import devices

_VGG16 = "vgg16.tv_in1k"  # the checkpoint, unless the settings name another
_VGG16_BATCH = 16  # clips that go through its dense layers together
# The features that sum up a whole clip, with the names of their columns.
SUMMARY_COLUMNS = {
    "vgg16": [f"vgg16 {n}" for n in range(4096)],
    "gfcc": [f"gfcc {n}" for n in range(gfcc.COEFFICIENTS)],
    "harmonic": [f"harmonic {name}" for name in harmonic.STATISTICS],
}


class Front(nn.Module):
    """Prepares a network's inputs. It always stays in evaluation mode."""

    precision = "float32"  # of pretrained layers; whoever trains the model sets it

    def prepare(self, clips: Clips) -> Iterator[tuple[int, Tensor]]:
        """Yields each row's number and its input on the CPU, in any order.

        The input's first axis is windows or frames.
        """
        raise NotImplementedError

    def train(self, mode: bool = True) -> "Front":
        return super().train(False)


class Windows(Front):
    """Cuts a clip into windows and makes an image of each, (windows, 1, bands, steps).

    Args:
        settings: `features` names the kind of image, and `input_s` is a window's length.
        then: A frozen module that the images go through as well.
        may_be_raw: Whether "waveform" is allowed, which leaves the windows as (windows, samples).
    """

    def __init__(
        self, settings: ModelSettings, then: nn.Module | None = None, may_be_raw: bool = False
    ) -> None:
        super().__init__()
        kinds = {**IMAGES, "waveform": nn.Identity} if may_be_raw else IMAGES
        if len(settings.features) != 1 or settings.features[0] not in kinds:
            raise UserError(
                f"This model hears one of {', '.join(kinds)}; set model.features to it."
            )
        self.samples = round(settings.input_s * RATE)
        to_image = kinds[settings.features[0]]()
        self.stages = nn.Sequential(to_image, then or nn.Identity()).requires_grad_(False).eval()

    def forward(self, windows: Tensor) -> Tensor:
        return self.stages(windows)

    @torch.no_grad()
    def _prepare_clip(self, item: Numbered) -> tuple[int, Tensor]:
        row, wave = item
        windows = torch.from_numpy(windows_of(wave, self.samples))
        device = next(self.buffers(), windows).device
        return row, self(windows.to(device)).cpu()

    def prepare(self, clips: Clips) -> Iterator[tuple[int, Tensor]]:
        return devices.map_on_cores(self._prepare_clip, clips.waves())


class Summaries(Front):
    """Makes one vector for the whole clip, (1, columns).

    It joins those of SUMMARY_COLUMNS that the settings name: VGG16's features of the spectrogram,
    the GFCC and the harmonic ratio.
    """

    def __init__(self, settings: ModelSettings, pretrained: bool) -> None:
        super().__init__()
        if not set(settings.features) <= SUMMARY_COLUMNS.keys():
            raise UserError(
                f"This model hears any of {', '.join(SUMMARY_COLUMNS)}; set model.features to them."
            )
        self.features = [name for name in SUMMARY_COLUMNS if name in settings.features]
        self.columns = [column for name in self.features for column in SUMMARY_COLUMNS[name]]
        self.checkpoint = settings.checkpoint or _VGG16
        if "vgg16" in self.features:
            self.vgg = image_backbone(self.checkpoint, pretrained).requires_grad_(False).eval()

    @torch.no_grad()
    def _vgg_batch(self, batch: list[Numbered]) -> list[Numbered]:
        images = torch.cat([_vgg_image(wave) for _, wave in batch])
        mean, deviation = (
            torch.tensor(self.vgg.pretrained_cfg[name])[:, None, None] for name in ("mean", "std")
        )
        device = next(self.vgg.parameters()).device
        images = ((images - mean) / deviation).to(device, memory_format=torch.channels_last)
        with torch.autocast(device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            # Convolutions stay in the cache image by image, and the dense layers' 120 million
            # weights are read once.
            parts = images.split(1 if images.is_cpu else 64)
            maps = torch.cat([self.vgg.forward_features(part) for part in parts])
            seen = self.vgg.forward_head(maps).float().cpu().numpy()
        return [(row, vector) for (row, _), vector in zip(batch, seen, strict=True)]

    def _vgg_vectors(self, waves: Iterable[Numbered]) -> Iterator[Numbered]:
        waves = iter(waves)
        batches = iter(lambda: list(itertools.islice(waves, _VGG16_BATCH)), [])
        return itertools.chain.from_iterable(devices.map_on_cores(self._vgg_batch, batches))

    def prepare(self, clips: Clips) -> Iterator[tuple[int, Tensor]]:
        vectorisers = {
            "vgg16": Vectoriser(cache_name(self.checkpoint, self.precision), self._vgg_vectors),
            "gfcc": Vectoriser(cache_name("gfcc"), partial(_summarise_each, gfcc.gfcc)),
            "harmonic": Vectoriser(
                cache_name("harmonic"), partial(_summarise_each, harmonic.harmonic)
            ),
        }
        joined = np.hstack(
            [clips.vectors(vectorisers[name]) for name in self.features], dtype=np.float32
        )
        return enumerate(torch.from_numpy(joined)[:, None])


def _vgg_image(wave: np.ndarray) -> Tensor:
    """Returns a wave's spectrogram as a picture, (1, 1, 224, 224), with high pitch at the top."""
    spectrum = torch.stft(
        torch.from_numpy(wave), 512, 128, window=torch.hann_window(512), return_complex=True
    )
    image = min_max(decibels(spectrum.abs().square()[None])).flip(1)[None]
    return nn.functional.interpolate(image, (224, 224), mode="bilinear", antialias=True)


def _summarise_each(
    summary: Callable[[np.ndarray], np.ndarray], waves: Iterable[Numbered]
) -> Iterator[Numbered]:
    return devices.map_on_cores(lambda item: (item[0], summary(item[1])), waves)


def prepared(front: Front, clips: Clips) -> list[Tensor]:
    """Returns the front's input for each of `clips`, in the order of the rows."""
    inputs = dict(front.prepare(clips))
    return [inputs[row] for row in range(len(clips))]
