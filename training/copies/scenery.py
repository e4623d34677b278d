"""What moves and is not an object: foliage, flags, water, clouds in the sky, rain, snow, insects and webs."""

from collections.abc import Callable

import cv2
import numpy as np

from training.copies.backdrops import texture
from training.copies.drawing import (
    Canvas,
    Effect,
    Picture,
    Stage,
    Wave,
    blend,
    blurred,
    in_colour,
    paste,
    random_colour,
)
from training.scenes import BACKGROUND

WHOLE = np.s_[:, :]


def _gusts(stage: Stage, strongest: float = 0.7) -> Wave:
    wave, strength = stage.wave(3, 60), stage.between(0.1, strongest)
    return lambda time: float(np.exp(strength * wave(time) - strength))


def _wind(stage: Stage, reach: Picture | float, size: float) -> Callable[[float], tuple[Picture, Picture]]:
    """Return a function of time that gives the maps of `cv2.remap`, for a sway of about `reach` pixels."""
    y, x = np.indices(stage.shape, np.float32)
    period, gust = stage.scale(0.5, 3), _gusts(stage, 0.9)
    sway, flutter = stage.churn(size, period, 4 * period), stage.churn(stage.between(3, 9), 0.15, 0.8)
    lean, rise, tremble = stage.wave(2, 20), stage.between(-0.7, 0.7), stage.between(0, 0.35)

    def maps(time: float) -> tuple[Picture, Picture]:
        strength, across, small = reach * gust(time), sway(time) + 0.5 * lean(time), tremble * flutter(time)
        return x + strength * (across + small), y + strength * (rise * across + 0.5 * sway(time + 50) - small)

    return maps


def swaying(stage: Stage) -> Effect:
    """Parts of the scene itself sway, or shimmer in the heat."""
    maps = _wind(stage, stage.region(stage.between(-0.5, 1), 1.5) * stage.scale(0.5, 5), stage.scale(8, 60))

    def draw(canvas: Canvas) -> None:
        x, y = maps(canvas.time)
        canvas.picture = cv2.remap(canvas.picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        canvas.labels = cv2.remap(canvas.labels, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)

    return draw


def _canopy(stage: Stage) -> Picture:
    """Draw boughs of leaves, or tufts of reeds, as RGBA."""
    random, layer = stage.random, np.zeros((*stage.shape, 4), np.float32)
    colour = stage.scale(25, 170) * np.array([stage.between(0.5, 1.2), 1, stage.between(0.25, 0.9)])
    leaf, contrast, centre = stage.scale(1.5, 16), stage.between(0.15, 0.6), stage.place()
    length, direction, disorder = (
        (stage.scale(4, 30), stage.between(50, 130), 15) if stage.chance(0.25) else (2, 0, 180)
    )
    crown = stage.between(15, 60)
    for _ in range(int(stage.scale(2, 30))):
        bough, spread = random.normal(centre, crown), stage.between(3, 14) + leaf / 2
        shade = colour * stage.scale(0.6, 1.5)
        cv2.line(layer, np.int32(bough).tolist(), np.int32((bough + centre) / 2).tolist(), (*(colour / 3), 1))
        count = min(int(stage.between(1, 7) * (spread / leaf) ** 2 * 2 / length) + 2, 200)
        for x, y, gain, angle in random.normal(
            (*bough, 0, direction), (spread, spread, contrast, disorder), (count, 4)
        ):
            paint = *np.minimum(shade * np.exp(gain), 255), 1
            cv2.ellipse(layer, ((x, y), (leaf * length * 0.7, leaf * 0.7), angle), paint, -1)
    return blurred(layer, stage.between(0.4, 0.9) if stage.chance(0.85) else stage.between(1, 3))


def foliage(stage: Stage) -> Effect:
    layer, maps = _canopy(stage), _wind(stage, stage.scale(1.5, 16), stage.scale(18, 120))
    glint, shine = stage.churn(stage.between(2, 10), 0.2, 2), stage.between(0, 0.25)

    def draw(canvas: Canvas) -> None:
        leaves = cv2.remap(layer, *maps(canvas.time), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        gain = 1 + shine * glint(canvas.time)
        paste(canvas, WHOLE, leaves * cv2.merge([gain, gain, gain, np.ones_like(gain)]), BACKGROUND)

    return draw


def leaf_shadows(stage: Stage) -> Effect:
    shade = blurred(cv2.extractChannel(_canopy(stage), 3), stage.scale(0.6, 4)) * stage.between(0.25, 0.7)
    maps = _wind(stage, stage.scale(1, 8), stage.scale(18, 90))

    def draw(canvas: Canvas) -> None:
        moved = cv2.remap(shade, *maps(canvas.time), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        canvas.picture *= in_colour(1 - moved)

    return draw


def flag(stage: Stage) -> Effect:
    """A flag, a sheet or a tape that is held along one edge."""
    layer, (left, top) = np.zeros((*stage.shape, 4), np.float32), (0.6 * stage.place()).astype(int).tolist()
    width, height, stripes = int(stage.scale(20, 200)), int(stage.scale(8, 160)), stage.random.integers(1, 5)
    for stripe in range(stripes):
        layer[top + stripe * height // stripes : top + height, left : left + width] = (
            *random_colour(stage.random, 0.4),
            1,
        )
    reach = ((np.arange(stage.shape[1], dtype=np.float32) - left) / width).clip(0, 1) * width * stage.between(0.03, 0.2)
    layer, maps, folds = blurred(layer, 0.6), _wind(stage, reach, width / 1.5), stage.churn(width / 7, 0.3, 3, 0.5)
    depth, creases = stage.between(0.08, 0.45), stage.between(0.5, 5)

    def draw(canvas: Canvas) -> None:
        cloth = cv2.remap(layer, *maps(canvas.time), cv2.INTER_LINEAR)
        cloth[..., :3] *= in_colour(1 + depth * np.tanh(creases * folds(canvas.time)))
        paste(canvas, WHOLE, cloth, BACKGROUND)

    return draw


def glittering_water(stage: Stage) -> Effect:
    return water(stage, glitter_chance=0.9)


def water(stage: Stage, glitter_chance: float = 0.5) -> Effect:
    """Ripples and swell, sometimes with glitter or foam. When the ripples stand upright, it is a fountain or a fall."""
    surface = stage.region(stage.between(-0.3, 2), 8)
    colour = blend(
        stage.still, random_colour(stage.random, 0.12) * 0.7 + 30, np.full(stage.shape, stage.between(0.6, 1))
    )
    stretch, period = stage.scale(1.5, 7) if stage.chance(0.8) else 0.3, stage.scale(0.2, 2)
    size = stage.scale(1, 4) / min(stretch, 1) ** 0.7
    ripples, swell = stage.churn(size, period, 3 * period, stretch), stage.churn(4 * size, 1.5, 9, stretch)
    rough, heave, gust = stage.scale(3, 30), stage.scale(1, 22), _gusts(stage)
    sparkle = stage.scale(40, 250) * stage.region(0.5, 1) if stage.chance(glitter_chance) else 0
    rarity, foam = stage.between(0.8, 2.8), stage.between(50, 150) if stage.chance(0.3) else 0
    current = stage.random.normal(0, stage.scale(1, 25), 2)

    def draw(canvas: Canvas) -> None:
        fine, coarse = ripples(canvas.time), swell(canvas.time)
        drift = np.column_stack([np.eye(2), current * canvas.time % (2 * np.array(stage.shape[::-1]))])
        fine, coarse = (
            cv2.warpAffine(f, drift, stage.shape[::-1], borderMode=cv2.BORDER_REFLECT) for f in (fine, coarse)
        )
        light = gust(canvas.time) * rough * fine + heave * coarse + sparkle * (fine + 0.3 * coarse - rarity).clip(0, 1)
        light += foam * (coarse + 0.4 * fine - 0.5).clip(0, 1)
        open_water = surface * (canvas.labels == BACKGROUND)  # the scene's own objects stay in front
        canvas.picture = blend(canvas.picture, (colour + in_colour(light)).clip(0, 255), open_water)

    return draw


def vapour(stage: Stage) -> Effect:
    """Clouds that drift across a sky, or mist and steam."""
    where = stage.region(stage.between(-0.5, 1), stage.scale(1, 10)) * stage.between(0.3, 1)
    billows = texture(stage.random, stage.shape) * stage.scale(0.2, 1.2) + stage.field(stage.between(15, 50), 2)
    velocity, colour = stage.random.normal(0, stage.scale(0.3, 12), 2), stage.between(70, 255)

    def draw(canvas: Canvas) -> None:
        drift = np.column_stack([np.eye(2), velocity * canvas.time % (2 * np.array(stage.shape[::-1]))])
        density = cv2.warpAffine(billows, drift, stage.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        canvas.picture = blend(canvas.picture, colour, where * (0.5 * density).clip(0, 1))

    return draw


def sky(stage: Stage) -> Effect:
    """The upper part of the picture is a clear sky, across which bright or dark clouds drift."""
    rows, columns = stage.shape
    height = np.linspace(1, 0, rows, dtype=np.float32)[:, None] + np.zeros(columns, np.float32)
    where = ((height - stage.between(-0.3, 0.7) + 0.05 * stage.field(30)) * 60).clip(0, 1)
    blue = stage.between(110, 240) * np.array([stage.between(0.1, 0.9), stage.between(0.65, 0.95), 1], np.float32)
    clear = blue + in_colour((0.5 - height) * stage.between(0, 80))
    stretch, cover, sharpness = stage.scale(1, 5), stage.between(-1.3, 0.3), stage.scale(0.3, 2.5)
    billows = stage.field(stage.between(12, 50), stretch) + stage.field(2, stretch) * stage.scale(0.1, 0.6)
    billows += stage.field(6, stretch) * stage.between(0.2, 0.6)
    colour = stage.between(90, 255) * np.exp(stage.random.normal(0, 0.06, 3)).astype(np.float32)
    velocity = stage.random.normal(0, stage.scale(0.5, 20), 2) * (1, 0.5)

    def draw(canvas: Canvas) -> None:
        drift = np.column_stack([np.eye(2), velocity * canvas.time % (2 * np.array(stage.shape[::-1]))])
        density = cv2.warpAffine(billows, drift, stage.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        clouded = blend(clear, colour, np.tanh(sharpness * (density + cover).clip(0)))
        canvas.picture = blend(canvas.picture, clouded, where * (canvas.labels == BACKGROUND))

    return draw


def precipitation(stage: Stage) -> Effect:
    """Streaks of rain or flakes of snow, in new places in every frame."""
    count, is_snow = stage.scale(2, 120), stage.chance(0.3)
    length, slant = (stage.between(1, 5), 1) if is_snow else (stage.scale(6, 35), stage.random.normal(0, 0.2))
    opacity, softness, widest = stage.between(0.15, 0.8), stage.between(0.1, 1), stage.random.integers(1, 4)

    def draw(canvas: Canvas) -> None:
        drops = np.zeros(stage.shape, np.float32)
        for x, y, long, strong, wide in canvas.random.random((canvas.random.poisson(count), 5)).tolist():
            x, y, down = x * stage.shape[1], y * stage.shape[0], length * (0.3 + 0.7 * long)
            alpha = opacity * (0.3 + 0.7 * strong)
            for column in range(1 + int(wide**2 * widest)):
                cv2.line(drops, (int(x) + column, int(y)), (int(x + slant * down) + column, int(y + down)), alpha)
        canvas.picture = blend(canvas.picture, 245, blurred(drops, softness))

    return draw


def insects(stage: Stage) -> Effect:
    """Bright, blurred streaks close to the lens, which are gone by the next frame."""
    often = stage.scale(0.1, 1.5)

    def draw(canvas: Canvas) -> None:
        for _ in range(canvas.random.poisson(often)):
            streak = np.zeros(stage.shape, np.float32)
            x, y, length, width, angle = canvas.random.uniform((0, 0, 20, 2, 0), (*stage.shape[::-1], 70, 9, 180))
            cv2.ellipse(streak, ((x, y), (length, width), angle), canvas.random.uniform(0.3, 0.9), -1)
            canvas.picture = blend(canvas.picture, 245, blurred(streak, canvas.random.uniform(1, 2.5)))

    return draw


def web(stage: Stage) -> Effect:
    strands = np.zeros(stage.shape, np.float32)
    for _ in range(stage.random.integers(1, 5)):
        start, end = stage.place(), stage.place()
        ends = np.array([3 * start - 2 * end, 3 * end - 2 * start]).astype(np.int32).tolist()
        cv2.line(strands, *ends, stage.between(0.2, 0.9), int(stage.scale(1, 6)))
    strands, maps = blurred(strands, stage.between(0.7, 3)), _wind(stage, stage.scale(1, 10), 120)

    def draw(canvas: Canvas) -> None:
        canvas.picture = blend(canvas.picture, 240, cv2.remap(strands, *maps(canvas.time), cv2.INTER_LINEAR))

    return draw
