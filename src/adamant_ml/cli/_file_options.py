"""The options of every command that reads a table from a file."""

from collections.abc import Callable

import click


def file_options(function: Callable[..., None]) -> Callable[..., None]:
    """Adds the keywords ``separator``, ``decimal`` and ``encoding``."""
    options = (
        click.option(
            "--separator",
            metavar="CHARACTER",
            callback=lambda _context, _option, text: "\t" if text in ("tab", r"\t") else text,
            help="The file's separator, or 'tab', if it is not found.",
        ),
        click.option("--decimal", metavar="MARK", help="The file's decimal mark, if it is not found."),
        click.option("--encoding", metavar="NAME", help="The file's encoding, if it is not found."),
    )
    for option in reversed(options):
        function = option(function)
    return function
