"""Talking back: a voice goes straight to the room's speaker, and is never stored."""

from collections.abc import Iterable

import av
import numpy as np

from cryloop.monitor import devices
from cryloop_platform.errors import UserError

_CARD_RATE = 48_000  # in stereo, which every sound card takes
_LEAD_S = 0.2  # of silence before the voice, which covers the network's jitter


class Speaker:
    """A sound card, which is open only while someone talks.

    Args:
        device: Its ALSA name, or "default". It is tried at once.
    """

    def __init__(self, device: str) -> None:
        self.device = device
        try:
            self.play([], _CARD_RATE)
        except (av.FFmpegError, ValueError) as error:
            raise UserError(
                f"Cannot play through the speaker {device}: {devices.cause_of(error)}. "
                "`aplay -L` lists the devices that --speaker takes."
            ) from error

    def play(self, pieces: Iterable[bytes], rate: int) -> None:
        """Plays 16-bit mono pieces as they come, and returns when the last one has sounded."""
        with devices.open_speaker(self.device) as card:
            stream = card.add_stream("pcm_s16le", rate=_CARD_RATE, layout="stereo")
            card.start_encoding()
            lead = bytes(2 * round(_LEAD_S * rate))
            for piece in pieces:
                samples = np.frombuffer(lead + piece[: len(piece) // 2 * 2], "<i2")
                lead = b""
                if len(samples):
                    frame = av.AudioFrame.from_ndarray(samples[np.newaxis], "s16", "mono")
                    frame.sample_rate = rate
                    card.mux(stream.encode(frame))
            card.mux(stream.encode(None))
