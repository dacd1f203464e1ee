"""A secret's name and value, as a caller gives them."""

import json
from typing import Annotated

from msgspec import Meta

from app.core.wire import NO_COLON

LONGEST = 100_000

SecretName = Annotated[str, Meta(pattern=NO_COLON, min_length=1, max_length=200)]
Token = Annotated[str, Meta(min_length=1, max_length=LONGEST)]
SecretValue = Token | Annotated[dict[str, Token], Meta(min_length=1, max_length=20)]


def as_text(value: SecretValue) -> str:
    return value if isinstance(value, str) else json.dumps(value)
