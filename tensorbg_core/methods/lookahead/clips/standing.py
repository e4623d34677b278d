"""Finding what stands in one place through a whole clip, which its own frames take for a part of the scene.

If it stirs, it is alive. If it does not, it may be a resting animal or a parked car.
Pictures are (3, rows, columns) of cells, all in the clip's place and light.
"""

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.components import Components
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filter_kernels import slopes
from tensorbg_core.image.filters import blur, dilate, erode
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.methods.lookahead.cells import Y
from tensorbg_core.methods.lookahead.clips.familiar import FamiliarScenery
from tensorbg_core.methods.lookahead.clips.peers import difference
from tensorbg_core.methods.lookahead.constants import CHANCE_EDGES, OWNERSHIP, SAME_PATTERN
from tensorbg_core.methods.lookahead.fit.backdrop import edges_of
from tensorbg_core.methods.lookahead.fit.background import median_picture

UNREST_FACTOR = 2.5  # A difference must exceed the least contrast by this many times the usual one at its place.
LEAST_AREA = 40  # cells
SMALL = 0.01  # of the frame. A smaller thing is scenery if it is familiar,
TINY = 0.0025  # and one that is smaller than this also if it only pauses in a restless place.
LACKING_SHARE = 1 / 5  # So few of the peers need lack a thing, which may have rested in one place for several clips.
FEWEST_AGREEING = 4  # peers, from which their agreement is evidence by itself
FAINT_PATTERN = 4  # the squared gradient under which there is no pattern
AROUND = 12  # cells around a thing that count as its place
CAPTION_MARGIN, CAPTION_HEIGHT = 0.1, 0.06  # of the frame's height: where cameras write the time, and how large
MARGIN = 4  # cells around a thing, within which it may stir
STIRRING_AREA, STIRRING_TIME = 0.02, 0.3  # What is alive changes this share of its cells for this share of the time.


def find_standing(
    picture: Bytes, changes: Floats, peers: list[Bytes], differences: Floats, scenery: FamiliarScenery, least: float
) -> Mask:
    """Mark the cells of the things that a clip's usual `picture` has and its `peers` lack.

    `changes` are the differences of the clip's samples from that picture, and `differences` those of the peers.
    `least` is the least contrast in levels.
    """
    unrest = blur(np.sort(changes, axis=0)[-2:][0], 2)
    mask = _outlined(picture, peers, differences > least + UNREST_FACTOR * unrest)
    if len(peers) >= FEWEST_AGREEING:
        mask |= _unprecedented(picture, peers, differences, least)
    if not mask.any():
        return mask
    things = Components(mask)
    is_familiar = (things.areas < SMALL * mask.size) & (things.sums(scenery.recognise(mask, picture)) > 0)
    is_lull = (things.areas < TINY * mask.size) & _is_lull(things, mask, changes.mean(axis=0), least)
    things.paint(mask, is_familiar | is_lull | _is_caption(things, len(mask)), False)
    return mask


def find_stirring(standing: Mask, changed: Mask) -> Mask:
    """Mark, with a margin, the standing things that have `changed` in many samples while the scene around has not.

    Whatever passes in front of a parked car also changes the scene around it.
    """
    near, stirring = dilate(standing, MARGIN), np.zeros(standing.shape, np.bool_)
    things = Components(dilate(near, MARGIN))
    areas, stirs = things.sums(standing), np.zeros(things.count)
    for cells in changed if things.count else ():
        within, around = things.sums(cells & near), things.sums(cells & ~near)
        stirs += (within > STIRRING_AREA * areas) & (around < within / 8)
    things.paint(stirring, stirs >= max(2, STIRRING_TIME * len(changed)))
    return stirring & near


def _outlined(picture: Bytes, peers: list[Bytes], differing: Mask) -> Mask:
    """Find what some peers lack. Where two pictures differ, the thing is in the one that has edges around the place."""
    votes, edges = np.zeros(picture.shape[1:], np.uint8), edges_of(picture.astype(np.float32))
    for peer, differs in zip(peers, map(_solid, differing), strict=True):
        if differs.any():
            grown = dilate(differs, 1)
            things, rim, found = Components(grown), grown & ~erode(differs, 1), np.zeros(votes.shape, np.bool_)
            ours, theirs = things.sums(rim * edges), things.sums(rim * edges_of(peer.astype(np.float32)))
            is_ours = ours - theirs > OWNERSHIP * (ours + theirs + CHANCE_EDGES)
            things.paint(found, is_ours & ~_is_light(things, differs, picture, peer))
            votes += found & differs
    return _without_specks(votes >= len(peers) * LACKING_SHARE)


def _unprecedented(picture: Bytes, peers: list[Bytes], differences: Floats, least: float) -> Mask:
    """Find what differs from nearly all peers, and by far more than they differ among themselves."""
    usual = median_picture(np.stack(peers))
    unrest = blur(np.sort([difference(peer, usual) for peer in peers], axis=0)[2 * len(peers) // 3], 4)
    mask = _without_specks(_solid((differences > least + UNREST_FACTOR * unrest).mean(axis=0) >= 3 / 4))
    things = Components(mask)
    things.paint(mask, _is_light(things, mask, picture, usual), False)
    return mask


def _is_light(things: Components, mask: Mask, picture: Bytes, other: Bytes) -> Mask:
    """Tell for each thing whether the other picture's pattern shows through it, as through sunshine or shade."""
    ours, theirs = (_gradients(cells) * erode(mask, 2) for cells in (picture, other))
    cross, first, second = (
        things.sums((a * b).sum(axis=0)) for a, b in ((ours, theirs), (ours, ours), (theirs, theirs))
    )
    faint = FAINT_PATTERN * things.areas
    return cross > SAME_PATTERN * np.sqrt((first + faint) * (second + faint))


def _is_lull(things: Components, mask: Mask, change: Floats, least: float) -> Mask:
    """Tell for each thing whether its place is restless during the clip, and it is not much stiller than that."""
    core = erode(mask, 1)
    inside = things.sums(change * core) / things.sums(core).clip(1)
    around = things.sums(blur(change, AROUND)) / things.areas
    return (around > least / 3) & (inside > around / 4)


def _is_caption(things: Components, rows: int) -> Mask:
    """Tell for each thing whether it lies where cameras write the date, the time and the temperature."""
    top, bottom = things.boxes()[:, 1::2].T / rows
    return ((bottom <= CAPTION_MARGIN) | (top >= 1 - CAPTION_MARGIN)) & (bottom - top <= CAPTION_HEIGHT)


def _solid(mask: Mask) -> Mask:
    """Take out thin lines, which a slight shift of the camera makes along edges, and then close small holes."""
    return erode(dilate(erode(mask, 1), 3), 2) if mask.any() else mask


def _without_specks(mask: Mask) -> Mask:
    things = Components(mask := np.ascontiguousarray(mask))
    things.paint(mask, things.areas < LEAST_AREA, False)
    return mask


def _gradients(cells: Bytes) -> Floats:
    both = np.empty((2, *cells.shape[1:]), np.float32)
    slopes(cells[Y].astype(np.float32), *both)
    return both
