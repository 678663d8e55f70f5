"""Ctrl-C ends a kernel that would otherwise run for hours."""

import os
import signal
import subprocess
import sys
import time

import pytest

WORK = {
    "forest": "bb.discriminator_error(rows, rows[::-1] + 0.1, trees=size)",
    "burn-in": "bb.Fitted(bb.rbm(8, 8, bb.Gibbs(burn_in=size)), rows[:80, 0]).sample(64, seed=0)",
}
PROGRAM = """
import signal, numpy, bornbench as bb
signal.signal(signal.SIGINT, signal.default_int_handler)
rows = numpy.random.default_rng(0).normal(size=(2000, 4))
for size in 10, 10**9:
    try:
        with bb.threads({threads}):
            print(size, flush=True)
            {work}
    except KeyboardInterrupt:
        print("stopped")
"""


@pytest.mark.skipif(os.name != "posix", reason="It sends a signal.")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_ctrl_c_stops_a_long_kernel(work, threads):
    line = [sys.executable, "-c", PROGRAM.format(work=work, threads=threads)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert [process.stdout.readline() for _ in "ab"] == ["10\n", "1000000000\n"]
            time.sleep(0.3)  # So that the signal finds it inside the kernel.
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=120) == 0
            assert process.stdout.read() == "stopped\n"
        finally:
            process.kill()
