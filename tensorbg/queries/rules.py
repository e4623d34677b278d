from tensorbg.queries.questions.event_rules import EventRules as Rules  # noqa: F401
