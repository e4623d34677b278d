"""What the air, the camera and its encoder do to a clip."""

from fractions import Fraction

import av
import cv2
import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.methods.lookahead.cells import to_cells
from tensorbg_storage.footage.frames import Picture as DecodedFrame
from training.copies.drawing import Canvas, Effect, Stage, blend, blurred, in_colour


def shake(stage: Stage) -> Effect:
    """The camera trembles, turns a little, and smears the frames in which it moves fast."""
    across, down, turn, gust = stage.wave(0.1, 1.5), stage.wave(0.1, 1.5), stage.wave(0.1, 1.5), stage.wave(2, 20)
    reach, degrees, size = stage.scale(0.2, 5), stage.scale(0.03, 0.7), stage.shape[::-1]
    shutter, skew = stage.scale(0.002, 0.03), stage.scale(0.0005, 0.008)

    def matrix(time: float) -> np.ndarray:
        strength = min(np.exp(0.6 * gust(time)), 1.5)
        moved = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), strength * degrees * turn(time), 1)
        moved[:, 1] += skew * strength * np.array([down(time + 9), across(time + 9)])  # a rolling shutter
        moved[:, 2] += strength * reach * np.array([0.7 * across(time), down(time)])
        return moved

    def draw(canvas: Canvas) -> None:
        times, border = (canvas.time - shutter / 2, canvas.time + shutter / 2), cv2.BORDER_REFLECT
        opening, closing = (cv2.warpAffine(canvas.picture, matrix(t), size, borderMode=border) for t in times)
        canvas.picture = (opening + closing) / 2
        canvas.labels = cv2.warpAffine(canvas.labels, matrix(canvas.time), size, None, cv2.INTER_NEAREST, border)

    return draw


def haze(stage: Stage) -> Effect:
    """Fog, or with a dark veil the low contrast of dusk."""
    depth = np.linspace(stage.between(0.5, 1), 1, stage.shape[0], dtype=np.float32)[:, None, None]
    clear, veil = stage.between(0.25, 0.8) * depth, stage.between(100, 210) if stage.chance(0.65) else 0

    def draw(canvas: Canvas) -> None:
        canvas.picture = (canvas.picture - veil) * clear + veil

    return draw


def grey(_stage: Stage) -> Effect:
    def draw(canvas: Canvas) -> None:
        canvas.picture = in_colour(cv2.cvtColor(canvas.picture, cv2.COLOR_RGB2GRAY))

    return draw


def thermal(stage: Stage) -> Effect:
    """A soft, grey picture with halos around whatever is warmer or colder than its surroundings."""
    sign, contrast = int(stage.random.choice([-1, 1])), stage.between(0.4, 1)
    softness, halo = stage.between(0.5, 1.1), stage.between(0, 0.6)

    def draw(canvas: Canvas) -> None:
        heat = blurred(cv2.cvtColor(canvas.picture, cv2.COLOR_RGB2GRAY), softness)
        canvas.picture = in_colour(120 + sign * contrast * (heat - 110 + halo * (heat - cv2.blur(heat, (15, 15)))))

    return draw


def sharpening(stage: Stage) -> Effect:
    amount, radius = stage.between(0.3, 1.3), stage.between(0.7, 1.5)

    def draw(canvas: Canvas) -> None:
        canvas.picture += amount * (canvas.picture - blurred(canvas.picture, radius))

    return draw


def clock(stage: Stage) -> Effect:
    """The time, written into the picture."""
    place, size, shade = (0.8 * stage.place()).astype(int).tolist(), stage.between(0.25, 0.5), stage.chance(0.8) * 255

    def draw(canvas: Canvas) -> None:
        writing = np.zeros(stage.shape, np.uint8)
        minutes, seconds = divmod(int(canvas.time) + 1234, 60)
        cv2.putText(writing, f"{minutes}:{seconds:02}", place, cv2.FONT_HERSHEY_SIMPLEX, size, 255, 1, cv2.LINE_AA)
        canvas.picture = blend(canvas.picture, shade, writing / np.float32(255))

    return draw


def sensor_noise(stage: Stage) -> Effect:
    rows, columns = stage.shape
    grain = stage.random.standard_normal((rows + 64, columns + 64, 4), np.float32)
    grain = blurred(
        grain[..., :1] + grain[..., 1:] * stage.random.choice([0, 0.3, 1]).astype("f4"), stage.between(0, 0.9)
    )
    grain *= stage.scale(0.5, 9) / grain.std()
    drift, amount = stage.wave(10, 200), stage.between(0, 0.4)

    def draw(canvas: Canvas) -> None:
        top, left = canvas.random.integers(64, size=2)
        canvas.picture += grain[top : top + rows, left : left + columns] * float(np.exp(amount * drift(canvas.time)))

    return draw


def as_cells(pictures: list[Bytes], size: int, stage: Stage | None = None) -> list[Bytes]:
    """Turn RGB pictures into the method's cells, by way of video that has `size` pixels on the side of a cell.

    With a `stage`, that video goes through a real encoder. Only the frames that the method reads are encoded, so a
    few frames between keyframes stand for a long GOP.
    """
    shape = pictures[0].shape[0] * size, pictures[0].shape[1] * size
    enlarged = (cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_NEAREST) for picture in pictures)
    frames = [av.VideoFrame.from_ndarray(picture, "rgb24") for picture in enlarged]
    if stage:
        frames = _through_codec(stage, frames)
    return [to_cells(DecodedFrame(frame, shape).yuv(), size) for frame in frames]


def _through_codec(stage: Stage, frames: list[av.VideoFrame]) -> list[av.VideoFrame]:
    is_hevc, quantiser, gop = stage.chance(0.15), int(stage.between(20, 39)), int(stage.scale(4, 100))
    encoder = av.CodecContext.create("libx265" if is_hevc else "libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, "yuv420p"
    encoder.time_base, encoder.thread_count = Fraction(1, 25), 1
    settings = f"qp={quantiser}:keyint={gop}:scenecut=0:bframes=0"
    if is_hevc:
        encoder.options = {
            "preset": "ultrafast",
            "x265-params": f"{settings}:log-level=none:pools=none:frame-threads=1",
        }
    else:
        encoder.options = {"preset": "ultrafast" if stage.chance(0.25) else "veryfast", "x264-params": settings}
    for number, frame in enumerate(frames):
        frame.pts = number
    packets = [packet for frame in (*frames, None) for packet in encoder.encode(frame)]
    decoder = av.CodecContext.create("hevc" if is_hevc else "h264", "r")
    decoder.thread_count = 1
    return [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
