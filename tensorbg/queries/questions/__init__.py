"""The answers, with a module for each question. `events` gets help from `event_rules` and `event_table`."""
