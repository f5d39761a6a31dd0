"""Time contenders so that a busy or throttled machine treats them alike."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bench.inputs import ROOT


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
    program = "import sys; from plor_ros.cli.main import main; sys.exit(main(sys.argv[1:]))"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
