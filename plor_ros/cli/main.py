"""The entry point of `plor`."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from plor_ros import __version__
from plor_ros.errors import InputError

# plor_ros/cli/NAME.py has `add_arguments(parser)` and `run(arguments)`, which may return an exit
# status. Only the chosen one is imported, and it leaves numba and OpenCV until `run`.
COMMANDS = {
    "train": "learn a model from labelled data",
    "segment": "label an image, a folder, a video or a bag",
    "evaluate": "score a model on labelled data, or check it on a recording with no labels",
    "pack": "turn labelled data into a bag",
    "extract": "pick varied frames of a bag or video, for labelling",
    "info": "describe a model, a bag or labelled data",
    "bench": "time a model on this computer",
    "categorize": "learn, score or predict what whole images show",
    "demo": "train on an example and run the nodes on it",
}

BAD_INPUT = 2
_INTERRUPTED = 130
_BROKEN_PIPE = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale lacks
    # Importing numba makes many lasting objects. Walking them again and again, and once more at
    # exit, takes tenths of a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        arguments = _parser(argv[0] if argv else "").parse_args(argv)
        status = import_module(f"plor_ros.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # nothing left to flush
        return _BROKEN_PIPE
    except InputError as error:
        cause = str(error)
    except ModuleNotFoundError as error:
        cause = f"this needs the Python package {error.name}: see docs/install.md"
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    print("plor:", *cause.splitlines(), file=sys.stderr)
    return BAD_INPUT


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = _Parser(prog="plor", description="Label every pixel of a camera's frames on a CPU.")
    parser.add_argument("--version", action="version", version=f"plor {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description)
        if name == chosen:
            import_module(f"plor_ros.cli.{name}").add_arguments(command)
    return parser
