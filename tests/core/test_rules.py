from hypothesis import given
from hypothesis import strategies as st

from app.core.rules import Rule, Rules
from tests.seeded import seeded

patterns = st.lists(st.sampled_from(["a", "b", "*", "**"]), min_size=1, max_size=5).map(tuple)
paths = st.lists(st.sampled_from("abc"), min_size=1, max_size=8).map(tuple)


def matches(pattern, path):
    """The manual's definition, as directly as it can be written."""
    if not pattern:
        return not path
    if pattern[0] == "**":
        return any(matches(pattern[1:], path[skipped:]) for skipped in range(len(path) + 1))
    return bool(path) and pattern[0] in ("*", path[0]) and matches(pattern[1:], path[1:])


@seeded
@given(st.lists(patterns, max_size=3), st.lists(patterns, max_size=2), paths, st.integers(0, 8))
def test_rules_decide_alike_at_any_depth_and_below_any_prefix(allow, deny, path, cut):
    rules = Rules.of(map(Rule, allow), map(Rule, deny))
    expected = any(matches(each, path) for each in allow) and not any(matches(each, path) for each in deny)
    below = rules.below(path[:cut], len(path[cut:]))
    assert rules.permit(path, "read") == below.permit(path[cut:], "read") == expected
    assert not (below.pass_none if expected else below.pass_all)
