"""The `bayeszoo` command. Only the commands that run a model import JAX, and only when they do."""

import warnings
from collections.abc import Sequence

import click

from bayeszoo.bo.cli import asking, creating, demonstration, reporting, telling
from bayeszoo.bo.cli.output import complain
from bayeszoo.bo.space import SpaceExhausted

__all__ = ["main"]

_ERROR, _EXHAUSTED, _INTERRUPTED = 1, 3, 130
_COMMANDS = [
    creating.init,
    asking.ask,
    asking.enqueue,
    telling.tell,
    telling.report,
    telling.add,
    telling.drop,
    reporting.status,
    reporting.plot,
    reporting.html,
    reporting.export,
    creating.learn,
    demonstration.demo,
]


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bayeszoo")
def _bayeszoo() -> None:
    """Bayesian optimisation from the shell.

    \b
      bayeszoo init study.db space.toml --direction maximize
      bayeszoo ask study.db
      bayeszoo tell study.db 0 71.5
      bayeszoo status study.db
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. An error or a warning is one line on stderr."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: complain("Warning", message)
        try:
            return _bayeszoo.main(arguments, "bayeszoo", standalone_mode=False) or 0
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
        except SpaceExhausted as error:
            complain("Error", error)
            return _EXHAUSTED
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            complain("Error", f"{place}{error.strerror or error}")
        except (ValueError, TypeError, ImportError, RuntimeError, ArithmeticError) as error:
            complain("Error", error)
        return _ERROR
