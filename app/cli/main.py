"""The `specbridge` command. Whatever is slow to import is imported by the command that needs it."""

import sys

from app.cli.serving import plain_options, serve

INTERRUPTED = 130


def main() -> None:
    options = plain_options(sys.argv[1:])
    if options is None:
        from app.cli.commands import run

        run()
    try:
        serve(**options)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception:
        from app.cli.commands import reporting_failures
        from app.cli.invocation import Common

        with reporting_failures(Common()):
            raise
