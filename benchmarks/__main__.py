"""The command line: `python -m benchmarks run SUITE` and `python -m benchmarks report SUITE`."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.runner import THREAD_LIMITS, Options, Suite, execute, read_records

SUITES = (
    "cold",
    "pools",
    "additive",
    "real",
    "families",
    "tables",
    "histories",
    "pretrained",
    "likelihoods",
    "problems",
    "plates",
    "thrift",
    "outcomes",
    "fits",
    "trust",
    "speed",
    "endurance",
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="make the runs that have no result yet")
    report = commands.add_parser("report", help="print Markdown tables and save plots")
    listing = commands.add_parser("list", help="name a suite's methods and problems")
    for command in (run, report, listing):
        command.add_argument("suite", choices=(*SUITES, "all"))
        command.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
        command.add_argument("--quick", action="store_true", help="tiny runs, stored apart")
    for command in (run, report):
        command.add_argument("--methods", nargs="+", metavar="NAME")
        command.add_argument("--problems", nargs="+", metavar="NAME")
        command.add_argument("--seeds", type=_count, metavar="N", help="seeds 0 to N - 1")
    run.add_argument("--data", type=Path, metavar="FOLDER", help="the real data's folder")
    run.add_argument("--tasks", type=_count, metavar="N", help="test tasks of each real table")
    return parser


def _count(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above zero, but got {text!r}")
    return int(text)


def _names(given: Sequence[str] | None, known: Sequence[str], what: str) -> list[str]:
    names = [name for item in given or () for name in item.split(",")]
    for name in names:
        if name not in known:
            raise SystemExit(f"This suite has no {what} {name!r}. It has: {', '.join(known)}.")
    return names


def _problems(given: Sequence[str] | None, suite: Suite) -> list[str]:
    names = _names(given, [*suite.groups, *suite.problems], "problem")
    return [problem for name in names for problem in suite.groups.get(name, [name])]


def _installed(suite: Suite, methods: Sequence[str], *, required: bool) -> list[str]:
    for method in filter(suite.missing_package, methods):
        message = f"{method} needs {suite.needs[method]}: see benchmarks/requirements.txt."
        if required:
            raise SystemExit(message)
        print(f"Skipped: {message}", file=sys.stderr)
    return [method for method in methods if not suite.missing_package(method)]


def _run(suite: Suite, folder: Path, arguments: argparse.Namespace) -> int:
    default = suite.quick if arguments.quick else suite.default
    methods = _names(arguments.methods, suite.methods, "method")
    options = Options(
        methods=_installed(suite, methods or default.methods, required=bool(methods)),
        problems=_problems(arguments.problems, suite) or default.problems,
        seeds=arguments.seeds or default.seeds,
        results=folder,
        data=arguments.data,
        tasks=arguments.tasks,
        quick=arguments.quick,
    )
    return execute(suite.plan(options), folder)


def _report(suite: Suite, folder: Path, arguments: argparse.Namespace) -> None:
    methods = _names(arguments.methods, suite.methods, "method") or suite.methods
    problems = _problems(arguments.problems, suite) or suite.problems
    records = [
        record
        for record in read_records(folder)
        if record["method"] in methods and record["problem"] in problems
        if arguments.seeds is None or record["seed"] < arguments.seeds
    ]
    records.sort(key=lambda r: (problems.index(r["problem"]), methods.index(r["method"])))
    sections = suite.report(records, folder) if records else [f"No runs are in {folder}."]
    print(f"## {folder.name}", *filter(None, sections), sep="\n\n", end="\n\n")


def main() -> int:
    arguments = _parser().parse_args()
    for variable in THREAD_LIMITS:  # before NumPy loads: every method gets one thread
        os.environ.setdefault(variable, "1")
    failures = 0
    for name in SUITES if arguments.suite == "all" else [arguments.suite]:
        suite: Suite = importlib.import_module(f"benchmarks.suites.{name}").SUITE
        folder = arguments.results / ("quick" if arguments.quick else "") / name
        if arguments.command == "run":
            failures += _run(suite, folder, arguments)
        elif arguments.command == "report":
            _report(suite, folder, arguments)
        else:
            problems = [*suite.groups, *suite.problems]
            print(f"{name}\n  methods:", *suite.methods, "\n  problems:", *problems)
    if failures:
        print(f"{failures} runs failed.", file=sys.stderr)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
