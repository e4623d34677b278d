"""Finding the recordings at the paths that a user gives, and telling them from the files that lie beside them."""

import os
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_core.plurals import counted
from tensorbg_storage.backends.paths import AnyPath, Location, S3Path
from tensorbg_storage.footage.archive.cards import in_recorded_order, is_on_card
from tensorbg_storage.footage.archive.companions import small_copies, thumbnails
from tensorbg_storage.footage.archive.dating import Dating
from tensorbg_storage.footage.archive.file_times import Stamps
from tensorbg_storage.footage.archive.listing import image_sequence, is_image, names_text, numbering_notes
from tensorbg_storage.footage.archive.stamps import Stamp
from tensorbg_storage.footage.archive.stills import in_runs, of_one_camera
from tensorbg_storage.footage.archive.walking import CLIPS_MARKER, SIDECARS, VIDEO, existing_path, walk
from tensorbg_storage.footage.timing import SECOND

__all__ = ["CLIPS_MARKER", "NOT_FOOTAGE", "SIDECARS", "VIDEO", "Listing", "Recording", "list_recordings"]

# Recorders leave a thumbnail or a few beside each video, and people leave a preview among thousands of frames.
IMAGES_PER_VIDEO = 5
TIME_LAPSE_IMAGES = 200  # More images than this beside a single video are hardly its snapshots.
# The comment in tensorbg's own clips and overlays, which users may save among the footage.
NOT_FOOTAGE = "a clip or overlay that tensorbg made, not footage"


@dataclass(frozen=True)
class Recording:
    """A video file, or some images of one folder."""

    path: AnyPath
    stamp: Stamp | None = None
    images: tuple[AnyPath, ...] = ()
    image_stamps: tuple[Stamp, ...] = ()
    asked_for: bool = False  # named by the user, not found in a folder
    follows_video: bool = False  # these images are not the first of their hour, and a video comes between

    @property
    def key(self) -> str:
        """The name that identifies it from run to run: its path, with the hour added for dated images."""
        if not self.stamp or not self.image_stamps:
            return str(self.path)
        return str(self.path / format(self.stamp.time, "%Y-%m-%dT%H-%M-%S" if self.follows_video else "%Y-%m-%dT%H"))


@dataclass
class Listing:
    """The recordings found at the `inputs`, and what was left out."""

    inputs: list[AnyPath]
    recordings: list[Recording] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # why footage is or may be left out, by its path
    unused: dict[AnyPath, str] = field(default_factory=dict)  # videos that have no place in the timeline, and why
    explanations: list[str] = field(default_factory=list)  # where the times come from


def list_recordings(inputs: Sequence[Location], dating: Dating) -> Listing:
    """List the recordings in the order of the `inputs`, and within a folder in the order of their names."""
    given = [inputs] if isinstance(inputs, str | os.PathLike | S3Path) else inputs
    if not given or "" in given:
        raise TensorbgError("no input was given; name a video file or a folder")
    listing = Listing([existing_path(name) for name in given])
    files = [path for path in listing.inputs if not path.is_dir()]
    videos = _given_videos(listing, files)
    stamps = _checked(videos, dating.stamps(videos, is_folder=False), dating)
    in_order, wanted = iter(in_recorded_order(videos) if videos == sorted(videos, key=str) else videos), set(videos)
    for path in listing.inputs:
        if path in wanted:
            listing.recordings.append(Recording(video := next(in_order), stamps.get(video), asked_for=True))
        elif path.is_dir():
            _add_folder(listing, path, dating)
    if not listing.recordings:
        raise TensorbgError(f"none of the inputs is a video; for images, give their folder, {files[0].parent}")
    used = {path for recording in listing.recordings for path in recording.images or [recording.path]}
    listing.notes += dating.warnings(used)
    listing.explanations = dating.explanations(used)
    return listing


def _given_videos(listing: Listing, files: list[AnyPath]) -> list[AnyPath]:
    """The videos among the files that the user named, perhaps with a wildcard."""
    videos = []
    for path in files:
        if not path.is_file():
            raise TensorbgError(f"{path} is a pipe or a device; save the footage to a file first")
        if is_image(path) and len(listing.inputs) == 1:
            raise TensorbgError(f"{path} is a single image; give the folder of numbered images, {path.parent}")
        if len(listing.inputs) > 1 and (is_image(path) or path.suffix.lower() in SIDECARS):
            listing.notes.append(f"skipped {path.name}, which is not a video")
        else:
            videos.append(path)
    return _without_small_copies(listing, videos, depth=-1)


def _without_small_copies(listing: Listing, videos: list[AnyPath], depth: int) -> list[AnyPath]:
    copies = small_copies(videos, depth)
    if twins := [path.name for path, has_twin in copies.items() if has_twin]:
        listing.notes.append(f"left out {names_text(twins)}: sub-streams or proxies of the full-size videos")
    for path in (path for path, has_twin in copies.items() if not has_twin):
        listing.faults[str(path)] = f"{path} is a sub-stream or proxy whose full-size video is missing; run it alone"
    return [path for path in videos if path not in copies]


def _checked(paths: Sequence[AnyPath], stamps: Stamps, dating: Dating) -> Stamps:
    """Return the stamps, or raise if more of the files have a time that is in doubt than one that is not."""
    doubts = [dating.doubts[path] for path in paths if path in dating.doubts]
    if len(doubts) > len(stamps) and not dating.clock.start:
        raise TensorbgError(doubts[0])
    return stamps


def _add_folder(listing: Listing, folder: AnyPath, dating: Dating) -> None:
    """Add a folder's footage. Files in the folders below are used only if they have times, or are on a card."""
    everything = in_recorded_order(list(walk(folder, {folder, *folder.parents}, listing.faults)))
    others = [path for path in everything if not is_image(path) and path.suffix.lower() not in SIDECARS]
    videos = _without_small_copies(listing, others, len(folder.parts))
    images = [path for path in everything if is_image(path)]
    small = thumbnails(images, others, len(folder.parts))
    found = _footage(listing, folder, videos, [path for path in images if path not in small], dating)
    if (folder / "input").is_dir() and not any(r.path.suffix.lower() in VIDEO or r.images[1:] for r in found):
        raise TensorbgError(f"{folder} holds no footage itself; its frames are in {folder / 'input'}, so give that")
    if not found and listing.faults:
        raise TransientError(next(iter(listing.faults.values())))
    if not found:
        hint = ": files in the folders below are read only if they can be dated; see --time-from and --time-format"
        raise TensorbgError(f"{folder} holds no video and no numbered images{hint if others or images else ''}")
    reason = "is in a subfolder and has no time in its path; give its folder as an input, or give --time-format"
    if all(recording.images for recording in found):
        reason = "lies in a folder that is read as images; give the videos a run of their own"
    if any(map(is_on_card, videos)):
        reason = "has no time in its name or metadata, and was copied without its own; give it a run of its own"
    taken = {path for recording in found for path in recording.images or [recording.path]} | set(others) - set(videos)
    extensions = VIDEO | {r.path.suffix.lower() for r in found if r.stamp and not r.images}
    skipped = []
    for path in (path for path in everything if path not in taken):
        if path.suffix.lower() in extensions:
            listing.unused[path] = dating.why_undated(path) or f"{path} {reason}"
        elif str(path) not in listing.faults:
            skipped.append("/".join(path.parts[len(folder.parts) :]))
    if skipped:
        listing.notes.append(f"{folder.name}: skipped {names_text(skipped)}")
    listing.recordings += found


def _footage(
    listing: Listing, folder: AnyPath, videos: list[AnyPath], images: list[AnyPath], dating: Dating
) -> list[Recording]:
    """Choose between a folder's videos and its images. A camera's card is the one place where both are footage."""
    count = len(videos) if len(videos) > 1 else sum(path.suffix.lower() in VIDEO for path in videos)
    on_card = [path for path in images if is_on_card(path)] if any(map(is_on_card, videos)) else []
    photographs = dating.stamps(on_card)
    stamps = dating.stamps(videos, photographs)
    is_recorder = len(stamps) > 1 or any(path in dating.named or path.parent != folder for path in stamps)
    prefers_images = not photographs and len(images) > IMAGES_PER_VIDEO * count and not (count and is_recorder)
    if prefers_images and (found := _images(listing, folder, images, dating)):
        return found
    _checked(videos, stamps, dating)
    if photographs and not stamps:
        return _images(listing, folder, on_card, dating)
    found = [Recording(p, stamps.get(p)) for p in videos if p in stamps or p.parent == folder or is_on_card(p)]
    if photographs:
        _report_undated(listing, [path for path in on_card if path not in photographs], dating)
        return _dated_images(_between_videos(listing, photographs, stamps, dating), stamps, dating) + found
    if count == 1 and len(images) > TIME_LAPSE_IMAGES and found:
        listing.faults[str(images[0].parent)] = (
            f"{counted(len(images), 'image')} are left out as snapshots of {found[0].path}; "
            "if they are the footage, move the video away"
        )
    return found


def _between_videos(listing: Listing, photographs: Stamps, videos: Stamps, dating: Dating) -> Stamps:
    """Leave out the photographs that a camera took while it was filming."""
    spans = sorted((dating.clock.nanoseconds(s.time), dating.witnesses.length(path)) for path, s in videos.items())
    kept, during = {}, []
    for path, stamp in photographs.items():
        moment = dating.clock.nanoseconds(stamp.time)
        place = bisect_left(spans, (moment, -1)) - 1
        if place >= 0 and moment < spans[place][0] + spans[place][1] * SECOND:
            during.append(path.name)
        else:
            kept[path] = stamp
    if during:
        listing.notes.append(f"left out {names_text(during)}: photographs from the time of a video")
    return of_one_camera(kept)


def _images(listing: Listing, folder: AnyPath, images: list[AnyPath], dating: Dating) -> list[Recording]:
    """Return a recording for each hour of dated images, or else one for each numbered sequence."""
    stamps = _checked(images, dating.stamps(images), dating)
    timed = {path: stamp for path, stamp in stamps.items() if not stamp.of_folder}
    dated = of_one_camera(timed)
    numbered = [path for path in images if path in stamps or any(map(str.isdigit, path.stem))]  # not "lastsnap.jpg"
    if len(dated) > max(1, 0.75 * len(numbered)):
        for path in timed.keys() - dated.keys():
            listing.faults[str(path)] = f"{path} is named unlike the other images; give each camera its own run"
        _report_undated(listing, [path for path in images if path not in timed and is_on_card(path)], dating)
        return _dated_images(dated, {}, dating)
    folders: dict[AnyPath, list[AnyPath]] = {}
    has_own = any(path.parent == folder for path in images)
    for path in images:
        if path.parent == folder or (not has_own and (is_on_card(path) or (path in stamps and path not in timed))):
            folders.setdefault(path.parent, []).append(path)
    sequences = list(filter(None, (in_recorded_order(image_sequence(paths)) for paths in folders.values())))
    if len(sequences) == 1 and len(sequences[0]) > 1 and all(path in timed for path in sequences[0]):
        return _dated_images(of_one_camera({path: timed[path] for path in sequences[0]}), {}, dating)
    listing.notes += [f"{folder.name}: {note}" for sequence in sequences for note in numbering_notes(sequence)]
    return [Recording(sequence[0].parent, stamps.get(sequence[0]), tuple(sequence)) for sequence in sequences]


def _report_undated(listing: Listing, photographs: list[AnyPath], dating: Dating) -> None:
    for path in photographs:
        listing.faults[str(path)] = dating.why_undated(path) or f"{path} holds no time, as the other photographs do"


def _dated_images(stamps: Stamps, videos: Stamps, dating: Dating) -> list[Recording]:
    starts = sorted(dating.clock.nanoseconds(stamp.time) for stamp in videos.values())
    recordings = []
    for run in in_runs(stamps, starts, dating.clock):
        paths, times = tuple(run.stamps), tuple(run.stamps.values())
        recordings.append(Recording(paths[0].parent, times[0], paths, times, follows_video=run.follows_video))
    return recordings
