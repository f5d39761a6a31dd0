"""Time contenders so that a busy or throttled machine treats them alike."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bench.inputs import ROOT

_MEASURED_PLOR = """
import sys
from plor_ros.cli.main import main
status = main(sys.argv[1:])
print(open("/proc/self/status").read())
sys.exit(status)
"""


def interleaved(
    contenders: Mapping[str, Callable[[Any], object]], inputs: Sequence[Any], rounds: int = 5
) -> dict[str, float]:
    """Return each contender's milliseconds per input: the mean over inputs of its median round.

    Contenders take turns on every input, so each finds the caches as another left them.
    """
    for call in contenders.values():
        call(inputs[0])  # compiles and allocates
    seconds = np.empty((rounds, len(inputs), len(contenders)))
    for lap in range(rounds):
        for index, item in enumerate(inputs):
            for turn, call in enumerate(contenders.values()):
                start = time.perf_counter()
                call(item)
                seconds[lap, index, turn] = time.perf_counter() - start
    return dict(zip(contenders, np.median(seconds, axis=0).mean(axis=0) * 1000, strict=True))


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float


def plor_command(*arguments: object) -> Cost:
    """Run `plor` with these arguments in a new process, and return what it took."""
    command = [sys.executable, "-c", _MEASURED_PLOR, *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    return Cost(time.perf_counter() - start, peak_megabytes(done.stdout))


def peak_megabytes(process_status: str) -> float:
    """Read the text of /proc/PID/status. `getrusage` would count the parent's peak as well."""
    return int(process_status.rpartition("VmHWM:")[2].split()[0]) * 1024 / 1e6
