"""Settings for property tests. The number of examples is that of Hypothesis's active profile."""

from hypothesis import settings

seeded = settings(derandomize=True, database=None, deadline=None)
