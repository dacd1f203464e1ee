"""A tool's text, shortened or put together for its readers."""

HEADLINE_LENGTH = 160


def headline(text: str) -> str:
    line = next((line.strip() for line in text.splitlines() if line.strip()), "")
    return line if len(line) <= HEADLINE_LENGTH else line[: HEADLINE_LENGTH - 1] + "…"


def with_summary(summary: str, description: str) -> str:
    """Both, without saying the summary twice where the description opens with it, perhaps inside markup."""
    description = description.strip()
    opening = description.removeprefix("<p>").lstrip("# ")
    return description if opening.startswith(summary.removesuffix("…")) else f"{summary}\n\n{description}".strip()
