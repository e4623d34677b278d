"""Finding when each file starts: from its name if that can be trusted, and otherwise from the other witnesses."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from itertools import dropwhile, pairwise

from tensorbg_core.errors import TensorbgError
from tensorbg_core.plurals import counted
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.archive.cards import CARD_FOLDER, is_on_card, is_time_lapse
from tensorbg_storage.footage.archive.file_times import (
    Stamps,
    by_metadata,
    by_modification,
    local_time,
    moved_to_starts,
)
from tensorbg_storage.footage.archive.listing import is_image
from tensorbg_storage.footage.archive.name_times import Choice, Undecided, are_ends, candidates_for, choose, families
from tensorbg_storage.footage.archive.stamps import named_days, read_stamps
from tensorbg_storage.footage.archive.witnesses import Witnesses

NAMED = "their names"


class Dating:
    """Dates files, and keeps what there is to tell the user about that.

    `needs_times` says that the user has asked for clock times, and `has_rate` that `--source-fps` is given.
    """

    def __init__(self, witnesses: Witnesses, needs_times: bool, has_rate: bool) -> None:
        self.witnesses, self.clock = witnesses, witnesses.clock
        self._needs_times, self._has_rate = needs_times or any(self.clock.record().values()), has_rate
        self._choices: list[Choice] = []
        self.doubts: dict[AnyPath, str] = {}  # why a file has no stamp, although its name may hold a time
        self.named: set[AnyPath] = set()  # the files that are dated by their names

    def stamps(self, paths: Sequence[AnyPath], photographs: Stamps | None = None, is_folder: bool = True) -> Stamps:
        """Return the start of each file that can be dated. The `paths` are all videos, or all images.

        `photographs` are the stamps that this method gave the images on the same card.
        """
        if self.clock.time_from == "none" or not paths:
            return {}
        choices = self._by_names(paths) if self.clock.time_from in (None, "name") else []
        self.named.update(path for choice in choices for path in choice.stamps)
        rest = [path for path in paths if path not in self.named and path not in self.doubts]
        # A stray among files with times in their names is often an export, whose metadata tells when that was made.
        is_stray = 2 * len(rest) <= len(paths) and not all(map(is_on_card, rest))
        if rest and not is_stray and not (self.clock.start or self.clock.time_format or self.clock.time_from == "name"):
            choices += self._by_files(rest, self._moved(photographs or {}, -1), is_folder)
        self._choices += choices
        stamps = {path: stamp for choice in choices for path, stamp in choice.stamps.items()}
        if self.clock.time_marks == "end":
            stamps = moved_to_starts(stamps, self.witnesses)
        return {p: s._replace(time=self.clock.in_name_zone(s.time)) for p, s in self._moved(stamps, 1).items()}

    def why_undated(self, path: AnyPath) -> str | None:
        """The reason why a file has no stamp, if there is more to say than that it holds no time."""
        return self.doubts.get(path) or self.witnesses.unreadable.get(path)

    def explanations(self, used: set[AnyPath]) -> list[str]:
        """Say which reading was chosen for the files that are `used`, and why."""
        groups: dict[str, list[AnyPath]] = defaultdict(list)
        for choice in self._choices:
            groups[choice.reason] += [path for path in choice.stamps if path in used]
        return [
            f"Times of {counted(len(paths), 'file')} such as {paths[0].name} come from {reason}"
            for reason, paths in groups.items()
            if paths
        ]

    def warnings(self, used: set[AnyPath]) -> list[str]:
        """What the user should check about the times of the files that are `used`."""
        found = {c.reason: c.warning for c in reversed(self._choices) if c.warning and not used.isdisjoint(c.stamps)}
        return list(found.values())

    def _moved(self, stamps: Stamps, sign: int) -> Stamps:
        offset = timedelta(seconds=sign * (self.clock.clock_offset or 0))
        return {path: stamp._replace(time=stamp.time + offset) for path, stamp in stamps.items()}

    def _by_names(self, paths: Sequence[AnyPath]) -> list[Choice]:
        if self.clock.time_format:
            pairs = zip(paths, read_stamps(paths, self.clock.time_format), strict=True)
            return [Choice({path: stamp for path, stamp in pairs if stamp}, f"{NAMED}, as --time-format says")]
        groups = [(family, candidates_for(family)) for family in families(paths)]
        orders = [{candidate.example.variant for candidate in candidates} for _, candidates in groups]
        settled = {order for found in orders if len(found) == 1 for order in found} & {"day first", "month first"}
        choices: list[Choice] = []
        for family, candidates in groups:
            if len(settled) == 1:  # Other names show whether the day or the month comes first.
                candidates = [c for c in candidates if c.example.variant in settled] or candidates
            if candidates and (choice := self._decided(family, choose(candidates, self.witnesses))):
                choices.append(choice)
        return choices

    def _decided(self, family: list[AnyPath], choice: Choice | Undecided) -> Choice | None:
        if isinstance(choice, Undecided):
            other = by_metadata(family, self.witnesses, {}) if choice.yields_to_metadata else None
            if not other:
                self.doubts |= dict.fromkeys(family, choice.message)
                return None
            return other._replace(reason=f"{other.reason}; the numbers in their names are not their times")
        if not self.clock.time_marks and not self.clock.time_from and are_ends(choice.stamps, self.witnesses):
            reason = f"{NAMED}, which their metadata shows to give their ends"
            return choice._replace(stamps=moved_to_starts(choice.stamps, self.witnesses), reason=reason)
        return choice

    def _by_files(self, paths: list[AnyPath], photographs: Stamps, is_folder: bool) -> list[Choice]:
        """Date files whose names hold no time, if they are a camera's own files or clock times are asked for."""
        source, witnesses = self.clock.time_from, self.witnesses
        if not self._has_rate:  # Without the rate at which its frames were taken, their times would be wrong.
            paths = [path for path in paths if not is_time_lapse(path)]
        if not paths or (is_image(paths[0]) and self._has_rate and not self._needs_times):
            return []
        is_expected = self._needs_times or is_on_card(paths[0]) or bool(named_days(paths[0]))
        choices: list[Choice] = []
        if source != "modified" and (is_expected or (is_folder and len(paths) > 1)):
            choices += filter(None, [by_metadata(paths, witnesses, photographs)])
        if not choices and source != "metadata" and is_expected:
            choice = by_modification(paths, witnesses, photographs)
            if choice and (source or is_on_card(paths[0]) or self._is_on_named_days(choice.stamps)):
                choices.append(choice)
        for choice in choices:
            self._check_one_camera(choice.stamps)
        return choices

    def _is_on_named_days(self, stamps: Stamps) -> bool:
        """Whether most files start on the date in their paths. Without one, the user must have asked for times."""
        days = [(local_time(stamp, self.witnesses).date(), named_days(path)) for path, stamp in stamps.items()]
        return 10 * sum(day in named if named else self._needs_times for day, named in days) >= 9 * len(days)

    def _check_one_camera(self, stamps: Stamps) -> None:
        """Refuse folders whose times are interleaved, since nothing in the names would tell two cameras apart."""
        folders = defaultdict(list)
        for path, stamp in stamps.items():
            above = dropwhile(lambda p: CARD_FOLDER.fullmatch(p) or re.fullmatch(r"[\d_-]+", p), path.parts[-2::-1])
            folders["/".join(list(above)[::-1]).replace("//", "/")].append(self.witnesses.seconds(stamp.time))
        spans = sorted((min(times), max(times), folder) for folder, times in folders.items())
        for (_, end, one), (start, _, other) in pairwise(spans):
            if start < end:
                raise TensorbgError(
                    f"{one} and {other} cover the same time, as from two cameras; give each its own run"
                )
