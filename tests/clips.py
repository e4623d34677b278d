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
