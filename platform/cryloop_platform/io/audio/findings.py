"""What decoding finds wrong with a file, and how that is told to the user."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from cryloop_platform.io.audio.truncation import ends_early

if TYPE_CHECKING:
    from av.container import InputContainer

_LENGTH_SLACK_S = 0.5  # headers count a codec's padding, or do not
_SIZE_SLACK = 64  # bytes by which careless writers miscount a WAV's header
_TAG_BYTES = 2**18  # what a tag with a picture may add after the declared end
_STREAMED_SIZES = (0, 2**31 - 1, 2**32 - 1)  # what writers put who cannot know the size
_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"FORM": "big"}
# FFmpeg works out their length from the file's size or end, or takes the video's.
_ESTIMATED_LENGTH = ("aac", "amr", "amrnb", "amrwb", "asf", "avi", "ogg")


class Gap(NamedTuple):
    """Silence that stands in for missing sound, on the recording's timeline."""

    start_s: float
    length_s: float


@dataclass
class Findings:
    """Filled in while a file is decoded."""

    good_packets: int = 0
    bad_packets: int = 0
    gaps: list[Gap] = field(default_factory=list)
    origin_s: float = 0  # the time that the container stores for the timeline's start
    restarts: int = 0  # places where its times start afresh, as in files that were joined
    not_numbers: int = 0  # samples that were NaN or infinite
    opposed_s: float = 0  # for how long the two channels would have cancelled each other
    unread: list[str] = field(default_factory=list)  # parts of the file that gave no sound
    last_packet: bytes = b""  # whether it decoded or not

    def remarks(self) -> list[str]:
        """One phrase for each kind of trouble. A sound file has none."""
        remarks = []
        if self.bad_packets:
            remarks.append(f"damaged frames were left out ({self.bad_packets:,})")
        if self.gaps:
            missing_s = sum(gap.length_s for gap in self.gaps)
            remarks.append(
                f"{missing_s:.2f} s of sound is missing and counts as silence, "
                f"first at {self.gaps[0].start_s:.2f} s"
            )
        if self.not_numbers:
            remarks.append("samples that are not numbers count as silence")
        if self.opposed_s:
            remarks.append(
                f"its channels cancel each other for {self.opposed_s:.0f} s, "
                "so one was inverted there"
            )
        return remarks + self.unread


def check_completeness(
    path: Path, container: "InputContainer", decoded_s: float, findings: Findings
) -> None:
    """Compares what was decoded with what the file declares, and notes what is missing."""
    if (tracks := len(container.streams.audio)) > 1:
        findings.unread.append(f"only the first of its {tracks} sound tracks is read")
    surplus = _bytes_beyond_declared(path)
    codec = container.streams.audio[0].codec_context.codec.canonical_name
    if (
        surplus < -_SIZE_SLACK
        or _declared_s(container) > decoded_s + _LENGTH_SLACK_S
        or ends_early(path, container.format.name, codec, findings.last_packet)
    ):
        findings.unread.append(f"it is cut short: it declares more than its {decoded_s:.2f} s")
    elif surplus > _TAG_BYTES:
        findings.unread.append(f"{surplus:,} bytes follow the end that its header declares")


def _bytes_beyond_declared(path: Path) -> int:
    """Of a WAV, AVI or AIFF file. FFmpeg hides this: it fits the declared length to the file."""
    with path.open("rb") as file:
        header = file.read(8)
    if not (order := _BYTE_ORDERS.get(header[:4])):
        return 0
    declared = int.from_bytes(header[4:], order)
    return 0 if declared in _STREAMED_SIZES else path.stat().st_size - len(header) - declared


def _declared_s(container: "InputContainer") -> float:
    """The length in the header, or 0 where there is none to trust."""
    stream, name = container.streams.audio[0], container.format.name
    # An MP3 states its length only in the header that also states its encoder's delay.
    if name in _ESTIMATED_LENGTH or (name == "mp3" and not stream.start_time):
        return 0
    if stream.duration is None:
        length_s = ((container.duration or 0) - (container.start_time or 0)) / 1e6
        return length_s if len(container.streams) == 1 else 0
    # A FLAC that was trimmed by copying keeps the length and the times of the original.
    start = (stream.start_time or 0) if name == "flac" else 0
    return float((stream.duration - start) * (stream.time_base or 0))
