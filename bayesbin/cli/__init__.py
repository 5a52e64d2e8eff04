"""The `bayesbin` command. Nothing heavy is imported until a subcommand runs."""

import argparse
import atexit
import gc
import io
import os
import sys
import warnings

from bayesbin import __version__
from bayesbin.cli import fit, study
from bayesbin.errors import BayesbinError, BayesbinWarning


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bayesbin",
        description="Bayesian regression for yes/no outcomes, reported as the marginal risk "
        "difference (RD), risk ratio (RR) and odds ratio (OR).",
        epilog='Try: bayesbin fit wells "switch ~ assoc + arsenic" --exposure assoc',
    )
    parser.add_argument("--version", action="version", version=f"bayesbin {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (fit, study):
        command.register(commands)
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if argv is None:
        # In a process of our own, most objects are libraries that are loading, and none is garbage.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label that the terminal cannot show
    try:
        with warnings.catch_warnings():
            # Each command prints its results' notes, which say the same.
            warnings.simplefilter("ignore", BayesbinWarning)
            arguments.run(arguments)
        sys.stdout.flush()
    except BayesbinError as error:
        print(f"bayesbin: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("bayesbin: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # A reader such as `head` has seen enough; Python must not flush to it again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
