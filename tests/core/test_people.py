import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.people import Role
from app.core.rules import Rule, within

CLAIMS = {
    "sub": "7",
    "email": "dev@Corp.example",
    "email_verified": True,
    "groups": ["dev", "ops:oncall"],
    "realm_access": {"roles": ["staff"]},
    "https://corp.example/team": "core",
}


@pytest.mark.parametrize(
    ("match", "fits"),
    [
        ({}, True),
        ({"groups": "dev", "email_verified": True}, True),
        ({"groups": "dev", "sub": "8"}, False),
        ({"groups": "ops"}, False),
        ({"groups": ["sales", "dev"]}, True),
        ({"sub": 7, "email_verified": "true"}, True),
        ({"email_verified": 1}, False),
        ({"email": "*@corp.example"}, True),
        ({"email": "*@example"}, False),
        ({"realm_access.roles": "staff"}, True),
        ({"https://corp.example/team": "core"}, True),
        ({"absent": "None"}, False),
    ],
)
def test_which_claims_fit_a_role(match, fits):
    assert Role("r", match, []).fits(CLAIMS) is fits


def test_an_unverified_address_fits_nothing():
    assert not Role("r", {"email": "*@corp.example"}, []).fits(CLAIMS | {"email_verified": False})


def segments(*names):
    return st.lists(st.sampled_from(names), max_size=4).map(tuple)


@given(segments("a", "b", "*", "**"), segments("a", "b"), segments("a", "b"), st.booleans())
def test_a_narrowed_pattern_covers_just_what_both_do(pattern, prefix, rest, is_below):
    path = prefix + rest if is_below else rest
    expected = Rule(pattern).matches(path, None) and path[: len(prefix)] == prefix
    assert any(Rule(each).matches(path, None) for each in within(pattern, prefix)) == expected
