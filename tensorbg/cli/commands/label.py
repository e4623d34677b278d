"""The command that finds out what each object is."""

from tensorbg.cli.options import EVERYTHING, Scope


def label(
    store: str,
    /,
    *,
    model: str | None = None,
    min_score: float | None = None,
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
) -> int:
    """Find out what each object is, so that --label can choose among them. Running it again does only what is new.

    This needs the footage, and PyTorch. In your clone of tensorbg, run `uv sync --extra label`.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    model
        The name of a Hugging Face object-detection model, or its folder. By default, facebook/detr-resnet-50.
    min_score
        From 0 to 1. An object in which nothing reaches this score is labelled unknown. By default, 0.5.
    overwrite
        Label again the objects that have a label, as with another model.
    """
    from tensorbg.cli.progress import showing_progress
    from tensorbg_flows.run.outcome import COMPLETE, FAILED, PARTIAL

    with showing_progress():
        summary = scope.open(store).label(model, min_score=min_score, overwrite=overwrite)
    print(summary)
    if summary.skipped:
        return PARTIAL if summary.labelled or summary.kept else FAILED
    return COMPLETE
