"""A file's frames in order, with silence wherever sound is missing between them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cryloop_platform.io.audio.findings import Findings, Gap
from cryloop_platform.io.audio.truncation import SIZED_FRAMES

if TYPE_CHECKING:
    from av import AudioFrame, Packet
    from av.container import InputContainer

# These store no times. FFmpeg counts packets to make some up, so they cannot show a gap.
UNTIMED_FORMATS = ("wav", "w64", "aiff", "au", "caf", "mp3", "aac", "amr", "amrnb", "amrwb")
_JITTER_S = 0.1  # a recorder's clock may run this far ahead of its samples with nothing lost
_ROUNDING_S = 0.002  # several containers keep whole milliseconds
_RESTART_S = 1.0  # times that fall back by more belong to another part of a joined file
_LONGEST_GAP_S = 3600  # in a file that declares no length, a greater jump is a damaged time
_LARGEST_MP3_FRAME = 2881  # bytes
_SILENT_FRAME = 2**16  # samples of silence made at a time


def frames(container: "InputContainer", findings: Findings) -> Iterator["AudioFrame"]:
    """The frames of the first sound track, from where the container stands.

    A damaged packet costs only its own sound, and what follows it keeps its time.
    """
    is_timed = container.format.name not in UNTIMED_FORMATS
    clock = _Clock(container, findings)
    position_s = 0.0
    for packet, decoded, lost_s in _decoded_packets(container, findings):
        first = decoded[0]
        gap_s = clock.gap_before(packet, first, position_s, lost_s > 0) if is_timed else lost_s
        if gap_s and position_s:
            samples = round(gap_s * first.sample_rate)
            findings.gaps.append(Gap(position_s, samples / first.sample_rate))
            position_s += samples / first.sample_rate
            yield from _silence(first, samples)
        for frame in decoded:
            position_s += frame.samples / frame.sample_rate
            yield frame


class _Clock:
    """Compares the times that a container stores with the samples that have come."""

    def __init__(self, container: "InputContainer", findings: Findings) -> None:
        self._findings = findings
        self._origin_s: float | None = None  # the stored time of the timeline's start
        self._is_exact = container.format.name == "flac"  # it numbers its samples
        self._is_ogg = container.format.name == "ogg"
        self._first_pages: set[int | None] = set()
        self._length_s = container.duration / 1e6 if container.duration else None

    def gap_before(
        self, packet: "Packet", frame: "AudioFrame", position_s: float, follows_damage: bool
    ) -> float:
        """The seconds of sound that are missing between `position_s` and this frame."""
        if (time_s := frame.time) is None:
            return 0
        if self._is_ogg and len(self._first_pages) < 2:
            # FFmpeg puts the first page of an Ogg FLAC at 0, wherever the stream starts.
            self._first_pages.add(packet.pos)
            self._origin_s = None
        if self._origin_s is None:
            self._origin_s = self._findings.origin_s = time_s - position_s
        ahead_s = time_s - self._origin_s - position_s
        if -_RESTART_S < ahead_s < _ROUNDING_S:
            return 0
        latest_s = self._length_s or position_s + _LONGEST_GAP_S
        if ahead_s < 0 or position_s + ahead_s > latest_s:
            self._origin_s += ahead_s
            self._findings.restarts += 1
            return 0
        if self._is_exact or follows_damage:
            return ahead_s
        return ahead_s if ahead_s > max(_JITTER_S, 2 * frame.samples / frame.sample_rate) else 0


def _decoded_packets(
    container: "InputContainer", findings: Findings
) -> Iterator[tuple["Packet", list["AudioFrame"], float]]:
    """Each packet that holds sound, its frames, and the seconds lost to damage just before."""
    import av

    stream = container.streams.audio[0]
    is_mp3, bit_rate = container.format.name == "mp3", stream.codec_context.bit_rate
    has_sized_frames = container.format.name in SIZED_FRAMES
    lost_s = 0.0
    try:
        for packet in container.demux(stream):
            if has_sized_frames and packet.size:
                findings.last_packet = bytes(packet)
            try:
                decoded = packet.decode()
            except av.FFmpegError:
                findings.bad_packets += 1
                lost_s += _mp3_length_s(packet, bit_rate) if is_mp3 else _length_s(packet)
                continue
            if is_mp3 and packet.size > _LARGEST_MP3_FRAME and decoded:
                # The decoder passes over a stretch of zeros with no error.
                findings.bad_packets += 1
                lost_s += max(_mp3_length_s(packet, bit_rate) - _length_s(packet), 0)
            if decoded:
                findings.good_packets += 1
                yield packet, decoded, lost_s
                lost_s = 0.0
    except (av.InvalidDataError, av.EOFError):
        if not findings.good_packets:
            raise
        findings.unread.append("it is damaged from some point on, and is read up to there")


def _length_s(packet: "Packet") -> float:
    return float((packet.duration or 0) * (packet.time_base or 0))


def _mp3_length_s(packet: "Packet", bit_rate: int | None) -> float:
    """FFmpeg joins a damaged stretch into one packet, so only its size tells its length."""
    if not bit_rate or b"ID3" in bytes(packet):  # the tag of a joined file holds no sound
        return _length_s(packet)
    return packet.size * 8 / bit_rate


def _silence(like: "AudioFrame", samples: int) -> Iterator["AudioFrame"]:
    """Silence in a frame's own format, so that the resampler runs on through it."""
    import av

    zero = b"\x80" if like.format.name.startswith("u8") else b"\0"
    for done in range(0, samples, _SILENT_FRAME):
        frame = av.AudioFrame(like.format.name, like.layout, min(samples - done, _SILENT_FRAME))
        frame.sample_rate, frame.time_base = like.sample_rate, like.time_base
        for plane in frame.planes:
            plane.update(zero * plane.buffer_size)
        yield frame
