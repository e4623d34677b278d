"""Changes of light: clouds, lamps, headlights, shadows from out of view, exposure, and the switch to infrared."""

import cv2
import numpy as np

from training.copies.drawing import Canvas, Effect, Picture, Stage, Wave, blurred, in_colour


def _luma(picture: Picture) -> Picture:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def _spell(stage: Stage) -> tuple[float, float]:
    """Return the start and end of a short or long while that holds one of the examples, often near its start."""
    length = stage.scale(0.02, 1.5) * (stage.end - stage.start)
    start = stage.moment() - stage.between(0, 1) * (length if stage.chance(0.5) else min(length, 0.7))
    return start, start + length


def _switch(stage: Stage, slowest: float) -> Wave:
    """Return a function of time that is 1 during a spell, and otherwise 0. A change takes up to `slowest`."""
    (start, end), ramp = _spell(stage), stage.scale(0.02, slowest)
    return lambda time: min(max(min(time - start, end - time) / ramp + 0.5, 0), 1)


def cloud_cover(stage: Stage) -> Effect:
    """The sun goes in. What it lit grows darker, while the shadows and the sky stay as they are or brighten."""
    luma = blurred(_luma(stage.still), 0.7)
    height = np.linspace(1, -1, stage.shape[0], dtype=np.float32)[:, None]
    bright = luma > np.quantile(luma, stage.between(0.55, 0.97))
    sky = blurred((bright & (stage.field(70) + 1.5 * height > 0)).astype(np.float32), 0.7)
    shadows = blurred(
        (stage.field(stage.scale(10, 60), 2) > stage.between(0.3, 2.5)).astype(np.float32), stage.scale(0.6, 3)
    )
    direct = (0.25 + 0.75 * (luma / (np.quantile(luma, 0.6) + 1)).clip(0, 1) ** 2) * (1 - sky)
    tint = (stage.between(0.25, 0.7) * (1 - stage.between(0, 0.2) * np.arange(3) / 2)).astype(np.float32)
    wave, switch, share = stage.wave(5, 120), _switch(stage, 8), stage.chance(0.5)
    front, exposure = stage.churn(70, 4, 40), stage.between(0, 0.6)
    patchy = stage.between(0, 0.7) if stage.chance(0.6) else 0

    def draw(canvas: Canvas) -> None:
        cover = switch(canvas.time) if share else 0.4 + 0.6 * wave(canvas.time)
        hidden = np.maximum((cover + patchy * front(canvas.time)).clip(0, 1), shadows)
        canvas.picture *= (1 - in_colour(direct * hidden) * tint) * (1 + exposure * min(max(cover, 0), 1))

    return draw


def lamp(stage: Stage) -> Effect:
    """A lamp that lights the scene unevenly is switched on or off, or flickers."""
    pool = np.exp(0.6 * stage.field(stage.scale(25, 120))) * stage.region(stage.between(0, 1.5), stage.scale(0.5, 5))
    gain = (
        in_colour(pool.clip(0, 2.5))
        * np.exp(stage.random.normal(0, 0.15, 3)).astype(np.float32)
        * stage.scale(0.2, 1.5)
    )
    dim, switch, inverted = stage.between(0.35, 0.9), _switch(stage, 1), stage.chance(0.5)
    flicker = stage.between(0, 0.2) if stage.chance(0.2) else 0

    def draw(canvas: Canvas) -> None:
        level = abs(inverted - switch(canvas.time)) + flicker * canvas.random.standard_normal()
        canvas.picture *= dim * (1 + level * gain)

    return draw


def passing_light(stage: Stage) -> Effect:
    """The beams of headlights, or soft shadows of things out of view, sweep over the scene."""
    y, x = np.indices(stage.shape, np.float32)
    is_beam, sweeps = stage.chance(0.6), []
    for _ in range(stage.random.integers(1, 6)):
        radii = stage.scale(15, 70), stage.scale(8, 40)
        gain = stage.scale(0.2, 2) if is_beam else -stage.between(0.15, 0.55)
        sweeps.append((stage.moment(), stage.place(), stage.random.normal(0, 40, 2), radii, gain))
    sharpness, dim = stage.scale(1, 5), stage.between(0.3, 0.8) if is_beam else 1

    def draw(canvas: Canvas) -> None:
        light = np.full(stage.shape, dim, np.float32)
        for time, place, velocity, (wide, tall), gain in sweeps:
            across, down = (place + velocity * (canvas.time - time)).tolist()
            if abs(across) < 400 and abs(down) < 400:
                inside = ((1 - np.hypot((x - across) / wide, (y - down) / tall)) * sharpness).clip(0, 1)
                light *= 1 + gain * inside * inside * (3 - 2 * inside)
        canvas.picture *= in_colour(light)

    return draw


def exposure(stage: Stage) -> Effect:
    """The camera's gain and white balance drift, and jump."""
    drift, amount = stage.wave(2, 100), stage.scale(0.02, 0.25)
    switch, step = _switch(stage, 1.5), stage.random.normal(0.1, 0.45) + stage.random.normal(0, 0.05, 3)

    def draw(canvas: Canvas) -> None:
        canvas.picture *= np.exp(amount * drift(canvas.time) + switch(canvas.time) * step).astype(np.float32)

    return draw


def infrared(stage: Stage) -> Effect:
    """The picture turns grey and is lit from the camera, and materials change their brightness."""
    mixture = stage.random.normal(0.33, 0.5, 3)
    mixture = (mixture + (1 - mixture.sum()) / 3).astype(np.float32)[None]
    y, x = np.indices(stage.shape, np.float32)
    across, down = stage.place().tolist()
    beam = stage.between(0.25, 0.7) + stage.between(0.2, 0.9) * np.exp(-((x - across) ** 2 + (y - down) ** 2) / 90**2)
    (start, end), gamma, day = _spell(stage), stage.between(0.65, 1.1), stage.between(0.35, 1)
    inverted, overshoot, settling = stage.chance(0.3), stage.between(0, 2.2), stage.between(0.3, 1.2)

    def draw(canvas: Canvas) -> None:
        if (start <= canvas.time < end) == inverted:
            canvas.picture *= day
        else:
            grey = cv2.transform(canvas.picture, mixture).clip(0) / 255
            canvas.picture = in_colour(255 * grey**gamma * beam)
        if canvas.time >= start:  # the exposure takes a while to settle
            canvas.picture *= 1 + overshoot * float(np.exp((start - canvas.time) / settling))

    return draw
