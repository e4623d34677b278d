"""The few facts about H.264 and HEVC packets that FFmpeg does not report."""

import re
from collections.abc import Iterator
from typing import cast

import av
from av.video.codeccontext import VideoCodecContext

_START_CODE = re.compile(b"\x00\x00\x01")
_HEAD = 8  # bytes of a unit that hold its header and the start of a slice header

# NAL unit types, from table 7-1 of each standard.
_H264_SLICE, _H264_IDR = 1, 5
_H264_NON_PICTURE = {6, 9, 12}  # SEI, delimiter, filler
_H264_INTRA_SLICES = {2, 4, 7, 9}
_HEVC_UNREFERENCED = {0, 2, 4, 6, 8}
_HEVC_NON_PICTURE = {35, 38, 39, 40}
_HEVC_VPS = 32


class NalReader:
    """Reads the NAL unit headers in the packets of one stream. For other codecs, both questions return False."""

    def __init__(self, decoder: VideoCodecContext) -> None:
        self._codec = decoder.name
        setup = decoder.extradata or b""
        self._prefix = 0  # bytes in the length before each unit; 0 where start codes separate them
        self._top_layer = -1
        if self._codec == "h264" and len(setup) > 4 and setup[0] == 1:
            self._prefix = (setup[4] & 3) + 1
        elif self._codec == "hevc" and len(setup) > 21 and setup[0] == 1:
            self._prefix, self._top_layer = (setup[21] & 3) + 1, (setup[21] >> 3 & 7) - 1
        elif self._codec == "hevc":
            layers = (head[3] >> 1 & 7 for head in self._heads(memoryview(setup)) if head[0] >> 1 == _HEVC_VPS)
            self._top_layer = max(layers, default=-1)

    def is_disposable(self, packet: av.Packet) -> bool:
        """True if no other frame depends on anything in this packet."""
        if self._codec not in ("h264", "hevc"):
            return False
        found = False
        for head in self._heads(memoryview(cast(bytes, packet))):
            if self._codec == "h264":
                non_picture, unreferenced = head[0] & 31 in _H264_NON_PICTURE, head[0] == _H264_SLICE
            else:
                non_picture = head[0] >> 1 in _HEVC_NON_PICTURE
                unreferenced = head[0] >> 1 in _HEVC_UNREFERENCED and (head[1] & 7) - 1 == self._top_layer
            if not (non_picture or unreferenced):
                return False
            found |= unreferenced
        return found

    def is_predicted(self, packet: av.Packet) -> bool:
        """True for an H.264 picture made from earlier ones. With intra refresh, such packets are flagged as keys."""
        if self._codec != "h264":
            return False
        for head in self._heads(memoryview(cast(bytes, packet))):
            if head[0] & 31 == _H264_IDR:
                return False
            if head[0] & 31 == _H264_SLICE:
                bits = f"{head[1]:08b}"  # a 1 for macroblock 0, then the slice type as an Exp-Golomb code
                zeros = bits.find("1", 1) - 1
                return zeros < 0 or int(bits[1 : 2 + 2 * zeros], 2) - 1 not in _H264_INTRA_SLICES
        return False

    def _heads(self, data: memoryview) -> Iterator[bytes]:
        """The first bytes of each NAL unit, padded with zeros."""
        for start in self._starts(data):
            yield bytes(data[start : start + _HEAD]).ljust(_HEAD, b"\0")

    def _starts(self, data: memoryview) -> Iterator[int]:
        if not self._prefix:
            yield from (match.end() for match in _START_CODE.finditer(data))
            return
        at = 0
        while at < len(data):
            yield at + self._prefix
            at += self._prefix + (int.from_bytes(data[at : at + self._prefix]) or len(data))
