"""The `bayeszoo` command. Only the commands that run a model import JAX, and only when they do."""

import io
import sys
import warnings
from collections.abc import Sequence
from functools import cache, partial
from traceback import print_exc

import click

from bayeszoo.bo.cli import (
    asking,
    creating,
    demonstration,
    predicting,
    reporting,
    telling,
    updating,
)
from bayeszoo.bo.cli.output import complain, written
from bayeszoo.bo.space import SpaceExhausted

__all__ = ["main"]

_ERROR, _EXHAUSTED, _INTERRUPTED = 1, 3, 130
_COMMANDS = [
    creating.init,
    updating.update,
    asking.ask,
    asking.enqueue,
    telling.tell,
    telling.report,
    telling.add,
    telling.drop,
    reporting.status,
    predicting.predict,
    reporting.plot,
    reporting.html,
    reporting.export,
    creating.learn,
    demonstration.demo,
]


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bayeszoo")
@click.option("--traceback", is_flag=True, help="Show where an error arose. It comes first.")
@click.pass_obj
def _bayeszoo(shared: dict[str, bool], traceback: bool) -> None:
    """Bayesian optimisation from the shell.

    \b
      bayeszoo init study.db space.toml --direction maximize
      bayeszoo ask study.db
      bayeszoo tell study.db 0 71.5
      bayeszoo status study.db
    """
    shared["traceback"] = traceback


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. An error or a warning is one line on stderr."""
    shared = {"traceback": False}
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a label need not suit its encoding
    with warnings.catch_warnings():
        show_once = cache(partial(complain, "Warning"))
        warnings.showwarning = lambda message, *_, **__: show_once(written(message))
        try:
            return _bayeszoo.main(arguments, "bayeszoo", standalone_mode=False, obj=shared) or 0
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return error.exit_code
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "bayeszoo"
            complain("Error", f"{error.format_message()} See '{command} --help'.")
            return error.exit_code
        except click.Abort:
            complain("Error", "Interrupted.")
            return _INTERRUPTED
        except Exception as error:
            if shared["traceback"]:
                print_exc()
            complain("Error", _in_words(error))
            return _EXHAUSTED if isinstance(error, SpaceExhausted) else _ERROR


def _in_words(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename}: " * bool(error.filename) + str(error.strerror or error)
    if isinstance(error, ValueError | TypeError | ImportError | RuntimeError | ArithmeticError):
        return written(error)
    return f"{error!r} was not foreseen. 'bayeszoo --traceback ...' shows where it arose."
