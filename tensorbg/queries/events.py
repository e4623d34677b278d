from tensorbg.queries.questions.events import ROUNDING, Findings  # noqa: F401
