import json

import msgspec
import pytest
from hypothesis import strategies as st

from app.core.errors import BridgeError

BIG = 2**64 + 1

SHOP = {
    "total": 30,
    "meta": {"a.b": 1, "next": None},
    "items": [
        {"id": BIG + n, "name": f"Tree {n}", "price": n * 1.5, "sold": n % 2 == 0, "owner": {"login": f"u{n % 3}"}}
        for n in range(30)
    ],
}
CONTENT = json.dumps(SHOP).encode()

awkward_text = st.text('a0-$.,:[]{}"\\\n é', max_size=5)
containers = st.recursive(
    st.none() | st.booleans() | st.integers() | awkward_text,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(awkward_text.filter(bool), inner, max_size=4),
    max_leaves=12,
).filter(lambda value: isinstance(value, list | dict))


def encoded(value):
    return json.dumps(value).encode()


def wire(result):
    return json.loads(msgspec.json.encode(result))


def refusal(function, *args, **kwargs):
    with pytest.raises(BridgeError) as caught:
        function(*args, **kwargs)
    assert caught.value.body.code == "invalid_argument"
    assert len(caught.value.body.message) < 2000
    return caught.value.body.message
