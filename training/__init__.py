"""Training and cross-validating the default method's scorer. `docs/lookahead.md` has the commands."""
