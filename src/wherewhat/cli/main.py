"""The entry point: gathers the commands and turns a user's mistakes into short messages."""

import io
import logging
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from wherewhat.cli import data, edit, measure, pictures, select, train
from wherewhat.errors import WherewhatError
from wherewhat.progress import console
from wherewhat.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (train, pictures, edit, measure, select):
    for command in module.COMMANDS:
        app.command()(command)
data_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
data_app.command("info")(data.info)
data_app.command("import")(data.import_)
app.add_typer(data_app, name="data", help="Look over or import a set of pictures.")

_LOOKS, _SECONDS_APART = 3, 0.005


def _print_version(asked: bool) -> None:
    if asked:
        print(f"wherewhat {__version__}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version", callback=_print_version, is_eager=True, help="Print the version."
)


@app.callback()
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    """Learn understandable controls from unlabelled pictures: see where and what each changes."""


class _ConsoleHandler(logging.Handler):
    """Prints through the progress console, so that a message never tears a live bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        console.print(prefix + record.getMessage())


def _fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)


def main(arguments: Sequence[str] | None = None) -> None:
    share_a_busy_machine()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name in another script must not fail on a terminal that cannot show it.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("wherewhat")
    logger.setLevel(logging.INFO)
    logger.handlers = [_ConsoleHandler()]
    try:
        app(args=arguments, prog_name="wherewhat")
    except WherewhatError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def share_a_busy_machine(load: Path = Path("/proc/loadavg")) -> None:
    """Choose how torch's threads wait for work, which torch reads once, when it is imported.

    Spinning threads starve each other beside other work; sleeping ones wake slowly in a VM.
    """
    if not load.exists():
        return
    for _ in range(_LOOKS):
        # The load averages would still count a run that has just ended.
        running = int(load.read_text().split()[3].split("/")[0])
        if running <= 1:
            return
        time.sleep(_SECONDS_APART)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
