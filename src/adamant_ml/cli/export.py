"""``adamant-ml export``."""

import click

from adamant_ml._selector import Selector


@click.command()
@click.argument("model")
@click.option("--out", required=True, metavar="FOLDER", help="Where to write the sources.")
@click.option(
    "--name",
    default="selector",
    show_default=True,
    help="Names the header, and starts its functions and constants.",
)
def command(model: str, out: str, name: str) -> None:
    """Write a selector as C sources that need only libm, and print the header's path.

    \b
    adamant-ml export link.adamant --out link --name link
    cc -O2 -I link app.c link/*.c -lm
    """
    click.echo(Selector.load(model).export_c(out, name))
