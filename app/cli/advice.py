"""The service words its advice for the admin API. A person at a terminal is told the same step as a command."""

import re

COMMANDS = {
    r"give its name in the spec's `auth\.[^`]+`": "bind it with `specbridge set SPEC --secret NAME`",
    r"with system/secret/set": "with `specbridge secret set`",
    r"Set the spec's `baseUrl`": "Run `specbridge set SPEC --base-url URL`",
    r"set `baseUrl` on /admin/specs/([\w-]+)": r"run `specbridge set \1 --base-url URL`",
}


def as_commands(message: str) -> str:
    for advice, command in COMMANDS.items():
        message = re.sub(advice, command, message)
    return message
