"""What a clip's own frames cannot show, and other clips in like light can."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import FEWEST_FILES, Bytes
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.methods.lookahead.clips.familiar import FamiliarScenery
from tensorbg_core.methods.lookahead.clips.peers import Aligner, ClipPicture, difference, like_pictures
from tensorbg_core.methods.lookahead.clips.standing import find_standing, find_stirring
from tensorbg_core.methods.lookahead.fit.background import median_picture
from tensorbg_core.methods.lookahead.timetable import Timetable
from tensorbg_core.sample_cache import Sample, values_of

OWN_PICTURES = 10  # of a clip that are compared; more cost time and change little
LEAST_CONTRAST = 12  # levels, at a sensitivity of 1
CLEAR_VIEW = 0.7  # A peer shows the ground behind a thing if it lacks this share as much of it as the best peer does.


class Comparison(NamedTuple):
    """What other clips tell of one. Masks are of cells."""

    standing: Mask  # the things that stay in one place through the clip
    stirring: Mask  # those of them that are alive, with a margin
    grounds: list[Bytes]  # pictures of other clips, in this clip's place and light, that show what is behind those
    scenery: FamiliarScenery
    is_telling: bool  # Something stands, or so many pictures show the view that they hardly all have the same animal.

    def cleared(self, samples: dict[int, Bytes]) -> dict[int, Bytes]:
        """Return the clip's samples as they would be without the things that stir, so that these become foreground."""
        if not self.grounds:
            return samples
        return {
            number: np.where(self.stirring, self.grounds[place % len(self.grounds)], cells)
            for place, (number, cells) in enumerate(samples.items())
        }


def compare(samples: list[Bytes], others: list[ClipPicture], sensitivity: float) -> Comparison | None:
    """Compare the cells of a clip's samples with pictures of other clips. Return None if none shows the same view."""
    samples = samples[:: -(-len(samples) // OWN_PICTURES)]
    own = ClipPicture(median_picture(np.stack(samples)))
    align, least = Aligner(own), LEAST_CONTRAST / sensitivity
    if not (peers := like_pictures(own, others, align)):
        return None
    changes, scenery = np.stack([difference(align(cells), own.cells) for cells in samples]), FamiliarScenery(peers)
    differences = np.stack([difference(peer, own.cells) for peer in peers])
    standing = find_standing(own.cells, changes, peers, differences, scenery, least)
    stirring = find_stirring(standing, changes > 2 * least)
    lacking = np.count_nonzero(differences[:, standing & stirring] > least, axis=1)
    grounds = [peer for peer, count in zip(peers, lacking, strict=True) if count > CLEAR_VIEW * lacking.max()]
    return Comparison(standing, stirring, grounds, scenery, len(peers) >= FEWEST_FILES or bool(standing.any()))


class ClipComparer:
    """Compares one clip after another. It keeps the last one's pictures, most of which the next needs too."""

    def __init__(
        self, timetable: Timetable, sensitivity: float, read: Callable[[Sequence[int]], dict[int, Sample]]
    ) -> None:
        self._timetable, self._sensitivity, self._read = timetable, sensitivity, read
        self._held: dict[int, Sample] = {}
        self._pictures: dict[int, ClipPicture] = {}
        self._clip = range(0)
        self._comparison: Comparison | None = None

    def around(self, frame: int) -> Comparison | None:
        """Return the comparison of the clip that has this frame, if a clip has it and can be compared."""
        if frame not in self._clip:
            self._clip = self._timetable.recording(frame)
            self._comparison = self._compare(self._clip.start)
        return self._comparison

    def _compare(self, first: int) -> Comparison | None:
        if not (numbers := self._timetable.peers(first)):
            return None
        self._held = self._read(numbers)
        self._pictures = {n: self._pictures.get(n) or ClipPicture(cells) for n, cells in values_of(self._held).items()}
        self._held |= (own := self._read(self._timetable.clip_samples(first)))
        samples, others = list(values_of(own).values()), list(self._pictures.values())
        return compare(samples, others, self._sensitivity) if samples and others else None
