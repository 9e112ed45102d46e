"""The formats that Dulcet reads, and how FFmpeg is told to open them."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import av
from av.container import InputContainer

# Playlists and the like are left out, since they would make FFmpeg open other files.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,eac3,flac,flv,ilbc,ircam,loas,matroska,mov,mp3,"
    "mpeg,mpegts,mxf,nistsphere,ogg,pvf,qcp,shn,sox,tta,voc,w64,wav,wv"
)
_AUDIO_SUFFIXES = (
    ".3ga .aac .ac3 .aif .aifc .aiff .amr .ape .au .awb .bwf .caf .dss .eac3 .flac .lbc .m4a .m4b "
    ".mka .mp2 .mp3 .mpga .nist .oga .ogg .opus .pvf .qcp .rf64 .shn .snd .sox .sph .spx .tta "
    ".voc .w64 .wav .wav16 .wav49 .wave .weba .wma .wv .wv1 .wv2"
)
_VIDEO_SUFFIXES = (
    ".3g2 .3gp .asf .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv"
)


@dataclass(frozen=True)
class Headerless:
    """What a suffix says of a mono file without a header.

    Attributes:
        options: The demuxer's.
        decoder: For a codec that has no demuxer of its own.
    """

    demuxer: str
    options: dict[str, str]
    decoder: str | None = None


def _samples(demuxer: str, rate: int = 8000, decoder: str | None = None) -> Headerless:
    return Headerless(demuxer, {"sample_rate": str(rate)}, decoder)


HEADERLESS = {
    **dict.fromkeys(
        [".g711u", ".mu", ".mulaw", ".pcmu", ".ul", ".ulaw", ".ulw"], _samples("mulaw")
    ),
    **dict.fromkeys([".al", ".alaw", ".alw", ".g711a", ".pcma"], _samples("alaw")),
    **dict.fromkeys([".sln", ".slin"], _samples("s16le")),
    **{
        f"{stem}{rate // 1000}": _samples("s16le", rate)
        for stem in (".sln", ".slin")
        for rate in (12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000)
    },
    **{f".g726-{8 * bits}": Headerless("g726le", {"code_size": str(bits)}) for bits in range(2, 6)},
    ".g722": Headerless("g722", {}),
    ".g723": Headerless("g723_1", {}),
    ".g729": Headerless("g729", {}),
    ".gsm": Headerless("gsm", {}),
    ".vox": _samples("u8", decoder="adpcm_ima_oki"),
}
# Programs disagree on the rate and the encoding of these.
AMBIGUOUS_SUFFIXES = frozenset({".g711", ".g726", ".l16", ".pcm", ".raw"})
SUFFIXES = frozenset([*_AUDIO_SUFFIXES.split(), *_VIDEO_SUFFIXES.split(), *HEADERLESS])

# Tags are often not UTF-8. From version 19 PyAV tolerates that, and has no such argument.
_TOLERATE_TAGS = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_container(file: Any, demuxer: str | None, options: dict[str, str]) -> InputContainer:
    """Open a file object, with `demuxer` or else the one that its content calls for."""
    restrictions = {
        "format_whitelist": demuxer or _DEMUXERS,
        "protocol_whitelist": "none",
        # FFmpeg would otherwise decode a picture of any size, only to describe it.
        "codec_whitelist": _audio_decoders(),
    }
    arguments: dict[str, Any] = {"container_options": restrictions | options, **_TOLERATE_TAGS}
    container: InputContainer = av.open(file, "r", demuxer, **arguments)
    return container


@cache
def _audio_decoders() -> str:
    names = []
    for name in av.codecs_available:
        try:
            if av.Codec(name, "r").type == "audio":
                names.append(name)
        except ValueError:  # It only encodes.
            continue
    return ",".join(names)
