"""Write footage for tests."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from tensorbg_storage.footage import write_image


def write_video(
    path, frames_rgb, rate=25, codec="libx264", *, pix_fmt=None, format=None, stamps=None, rotation=0, **options
):
    """Encode (t, h, w, 3) or (t, h, w) bytes and return the path.

    `options` go to the encoder: `g=10, bf=0, crf=0`, with `x264_params` for `x264-params`. `stamps` are the frames'
    times in units of 1/rate. For a lossless file use `codec="ffv1", pix_fmt="bgr0"` and a name ending in .mkv.
    """
    options = {key.replace("_params", "-params"): str(value) for key, value in options.items()}
    if codec == "libx265":
        options["x265-params"] = f"log-level=none:pools=none:{options.get('x265-params', '')}".rstrip(":")
    with av.open(str(Path(path).absolute()), "w", format=format) as container:
        stream = container.add_stream(codec, rate=Fraction(rate).limit_denominator(1001), options=options)
        stream.codec_context.pix_fmt = pix_fmt or ("yuvj420p" if codec == "mjpeg" else "yuv420p")
        stream.codec_context.thread_count = 1
        if rotation:
            stream.set_display_rotation(rotation)
        for number, pixels in enumerate(frames_rgb):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24" if pixels.ndim == 3 else "gray")
            frame.pts = number if stamps is None else int(stamps[number])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)


def write_images(folder, frames, pattern="in{:06d}.png", first=1):
    """Write one image a frame, numbered as CDnet does, and return the folder."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(frames, first):
        write_image(folder / pattern.format(number), pixels)
    return folder


def moving_pattern(count=40, shape=(48, 64), seed=0):
    """(count, h, w, 3) bytes: a square crossing a drifting, slightly noisy ramp. No two frames are alike."""
    t, y, x = np.ogrid[:count, : shape[0], : shape[1]]
    ramp = np.stack([128 + 80 * np.sin((x + t) / 9 + y / 7 + phase) for phase in range(3)], axis=-1)
    ramp[((x - 2 * t) % shape[1] < 10) & (abs(y - shape[0] // 3) < 6)] = 240, 30, 30
    return (ramp + np.random.default_rng(seed).integers(-4, 5, ramp.shape)).astype(np.uint8)


def write_fields(path, count=40):
    """Write raw H.264 of 16x32 in which each field is a packet (PAFF) and every second frame is disposable.

    No encoder at hand writes this. Each field is one uncompressed macroblock: frame n has luma 20 + 4n in its top field
    and 2 more in its bottom field. The syntax is that of section 7.3 of the standard.
    """

    def golomb(*values):
        return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)

    def padded(bits):
        bits += "0" * (-len(bits) % 8)
        return int(bits, 2).to_bytes(len(bits) // 8)

    def unit(header, payload):
        return b"\0\0\0\1" + bytes([header]) + payload

    # Main profile, level 3; 8 bits each for frame_num and the picture order; two references; one macroblock a field.
    sequence = bytes([77, 0, 30]) + padded(golomb(0, 4, 0, 4, 2) + "0" + golomb(0, 0) + "00100" + "1")
    picture = padded(golomb(0, 0) + "00" + golomb(0, 0, 0) + "000" + golomb(0, 0, 0) + "000" + "1")
    units = [unit(0x67, sequence), unit(0x68, picture)]
    for frame in range(count):
        n = frame % 10  # since the last keyframe
        for bottom in 0, 1:
            is_idr, is_reference = n == 0 and not bottom, n % 2 == 0
            bits = golomb(0, 7, 0) + f"{(n + 1) // 2:08b}1{bottom}"  # an intra slice, frame_num and which field
            if is_idr:
                bits += golomb(frame // 10)
            bits += f"{2 * n + bottom:08b}"
            if is_reference:
                bits += "00" if is_idr else "0"
            samples = bytes([20 + 4 * frame + 2 * bottom] * 256 + [128] * 128)
            header = (0x60 if is_reference else 0) | (5 if is_idr else 1)
            units.append(unit(header, padded(bits + golomb(0, 25)) + samples + b"\x80"))  # 25 is I_PCM
    Path(path).write_bytes(b"".join(units))
    return Path(path)
