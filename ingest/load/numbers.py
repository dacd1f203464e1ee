"""Numbers as JSON and YAML write them."""

import math

MAX_DIGITS = 300


def integer(digits: str) -> int | str:
    """Stays text if it is too long for the libraries that will meet it later."""
    return int(digits, 0) if len(digits) <= MAX_DIGITS else digits


def decimal(digits: str) -> float | str:
    """Stays text if JSON could not hold it."""
    number = float(digits)
    return number if math.isfinite(number) else digits
