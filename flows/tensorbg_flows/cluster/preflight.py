"""Checking, before any work starts, that the workers of a cluster can do it and will give the same answer."""

import asyncio
import hashlib
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client
from distributed.comm import CommClosedError

import tensorbg_core
import tensorbg_flows
import tensorbg_storage
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.folder import SCRATCH, Folder
from tensorbg_storage.backends.paths import AnyPath, S3Path, read_head
from tensorbg_storage.footage.source import Part
from tensorbg_storage.store.lease import is_held_with

Versions = tuple[tuple[str, str], ...]


@cache
def versions() -> Versions:
    """Return the names and versions of the packages that decide the stored values.

    Two checkouts of tensorbg may share a version number, so its version includes a hash of the code.
    """
    code = hashlib.sha256()
    for module in tensorbg_core.__file__, tensorbg_storage.__file__, tensorbg_flows.__file__:
        for path in sorted(Path(module).parent.rglob("*.py"), key=Path.as_posix):
            code.update(path.read_text("utf-8").encode())
    ours = f"{version('tensorbg')} (code {code.hexdigest()[:8]})"
    return ("tensorbg", ours), ("av", version("av")), ("distributed", version("distributed"))


def differences(drivers: Versions, others: Versions) -> str | None:
    """Describe the first package whose version on another machine differs from the driver's, if there is one."""
    for (name, wanted), (_, found) in zip(drivers, others, strict=False):
        if found != wanted:
            return f"has {name} {found} and this run has {wanted}; install the same on every machine"
    return None


class Probe(NamedTuple):
    """The store and the sources that a worker must be able to reach."""

    folder: Folder
    token: str  # identifies the run's lease
    sources: tuple[tuple[AnyPath, int], ...]  # each with its size when it was indexed; it may have grown

    @classmethod
    def of(cls, folder: Folder, token: str, parts: list[Part]) -> "Probe":
        return cls(folder, token, tuple((part.path, part.size) for part in parts))

    def assume_reachable(self) -> None:
        """Make this process wait through an outage of the buckets, which the driver has already reached."""
        for path in self.folder.path, *(path for path, _ in self.sources):
            if isinstance(path, S3Path):
                path.assume_reachable()

    def fault(self) -> str | None:
        """Describe what this process cannot reach, in words that follow "the worker". Return None if all is well."""
        for path, size in self.sources:
            try:
                if path.is_dir():
                    next(iter(path.iterdir()))
                elif not read_head(path, 1) or path.stat().st_size < size:
                    return f"sees another file at {path}; all workers need the sources at the same paths"
            except (OSError, StopIteration) as error:
                reason = getattr(error, "strerror", "it is empty")
                return f"cannot read {path} ({reason}); all workers need the sources at the same paths"
        try:
            if not is_held_with(self.folder, self.token):
                return f"does not share {self.folder.path} with this machine; use a shared disk or s3://"
            self.folder.write({f"{SCRATCH}/probe": b""}, durable=False)
        except OSError as error:
            return f"cannot write {self.folder.path} ({error.strerror}); give it the same rights as this run"
        return None


async def _examine(probe: Probe) -> str | None:
    return await asyncio.to_thread(probe.fault)  # A worker whose event loop stalls is taken for dead.


def check_versions(client: Client) -> None:
    """Raise unless the scheduler and every worker have the same packages as this process."""
    try:
        answers = {"scheduler": client.run_on_scheduler(versions)}
    except ImportError as error:
        answers = {"scheduler": error}
    answers |= {f"worker {address}": answer for address, answer in client.run(versions, on_error="return").items()}
    _refuse(answers, partial(differences, versions()))


def check_access(client: Client, probe: Probe) -> None:
    """Raise unless every worker can read the sources and write the store."""
    answers = client.run(_examine, probe, on_error="return")
    _refuse({f"worker {address}": answer for address, answer in answers.items()}, lambda fault: fault)


def _refuse(answers: dict[str, Any], fault_in: Callable[[Any], str | None]) -> None:
    """Raise if `fault_in` finds a fault in any machine's answer, or if that answer is an exception."""
    faults = []
    for who, answer in answers.items():
        if isinstance(answer, CommClosedError | OSError):  # The worker is leaving the cluster.
            continue
        if isinstance(answer, Exception):
            error = f"{type(answer).__name__}: {answer}"
            faults.append(f"the {who} cannot run this tensorbg ({error}); install the same on every machine")
        elif fault := fault_in(answer):
            faults.append(f"the {who} {fault}")
    if faults:
        others = f" ({len(faults) - 1} more have faults too)" if len(faults) > 1 else ""
        raise TensorbgError(faults[0] + others)
