"""Whether a file ends inside a part whose size it declares, where it declares no length in time."""

from pathlib import Path

SIZED_FRAMES = ("aac", "mp3", "amr", "amrnb", "amrwb")  # formats that `last_packet` matters for

_OGG_PAGE = b"OggS\0"
_OGG_HEADER = 27  # bytes. The last says how many sizes follow, which add up to the page's body.
_LARGEST_OGG_PAGE = _OGG_HEADER + 255 + 255**2

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_SIZE_AT = 40  # bytes into the file properties
_ASF_FLAGS_AT = 88  # the lowest flag marks a broadcast, whose size means nothing
_ASF_SEARCHED = 2**16  # bytes at the file's start

# Layer III's kbit/s and sample rates, by their numbers in a frame's header.
_MPEG_1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG_2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG_1_RATES = (44_100, 48_000, 32_000)
_RATE_DIVISORS = {3: 1, 2: 2, 0: 4}  # by the version's number: MPEG 1, 2 and 2.5

# The bytes of a frame of speech, by its mode.
_AMR_FRAMES = {
    "amr_nb": (13, 14, 16, 18, 20, 21, 27, 32),
    "amr_wb": (18, 24, 33, 37, 41, 47, 51, 59, 61),
}


def ends_early(path: Path, container: str, codec: str, last_packet: bytes) -> bool:
    """Returns whether a file is provably cut short. One cut between two frames looks whole.

    Args:
        path: the file.
        container: FFmpeg's name for its format.
        codec: FFmpeg's name for the codec of its sound.
        last_packet: the last that FFmpeg read from it.
    """
    if container == "ogg":
        return _ogg_ends_early(path)
    if container == "asf":
        return path.stat().st_size < _asf_size(path)
    if container == "aac":
        return len(last_packet) < _adts_frame_size(last_packet)
    if container == "mp3":
        return len(last_packet) < _mp3_frame_size(last_packet)
    if container.startswith("amr"):
        return len(last_packet) < _amr_frame_size(last_packet, codec)
    return False


def _ogg_ends_early(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LARGEST_OGG_PAGE, 0))
        _, start, rest = file.read().rpartition(_OGG_PAGE)
    if not start:
        return False
    page = start + rest
    if len(page) < _OGG_HEADER:
        return True
    body_at = _OGG_HEADER + page[_OGG_HEADER - 1]
    return len(page) < body_at + sum(page[_OGG_HEADER:body_at])


# Each of these returns a size in bytes, or 0 where none is declared.


def _asf_size(path: Path) -> int:
    with path.open("rb") as file:
        _, start, rest = file.read(_ASF_SEARCHED).partition(_ASF_FILE_PROPERTIES)
    properties = start + rest
    if len(properties) <= _ASF_FLAGS_AT or properties[_ASF_FLAGS_AT] & 1:
        return 0
    return int.from_bytes(properties[_ASF_SIZE_AT : _ASF_SIZE_AT + 8], "little")


def _adts_frame_size(frame: bytes) -> int:
    header = int.from_bytes(frame[:6])
    return header >> 5 & 0x1FFF if header >> 36 == 0xFFF else 0


def _mp3_frame_size(frame: bytes) -> int:
    header = int.from_bytes(frame[:4])
    version, layer, rate_number = header >> 19 & 3, header >> 17 & 3, header >> 10 & 3
    is_layer_3 = header >> 21 == 0x7FF and layer == 1
    if not is_layer_3 or version not in _RATE_DIVISORS or rate_number >= len(_MPEG_1_RATES):
        return 0
    samples, bit_rates = (1152, _MPEG_1_KBPS) if version == 3 else (576, _MPEG_2_KBPS)
    rate = _MPEG_1_RATES[rate_number] // _RATE_DIVISORS[version]
    padding = header >> 9 & 1
    return samples // 8 * 1000 * bit_rates[header >> 12 & 15] // rate + padding


def _amr_frame_size(frame: bytes, codec: str) -> int:
    mode = int.from_bytes(frame[:1]) >> 3 & 15
    sizes = _AMR_FRAMES.get(codec, ())
    return sizes[mode] if frame and mode < len(sizes) else 0
