"""Times runtimes in turns, so that a change in the machine's speed hits them alike."""

import os
import statistics
import time
from collections.abc import Callable, Sequence

from cpu_runtimes import CORES

Runner = Callable[[], object]

# A workload stops after so few rounds, if they have taken this many seconds.
PATIENCE = {3: 1, 2: 3}
# A peer whose least time is this many times another's cannot win, and misses the later rounds.
HOPELESS = 1.5


def wait_until_idle() -> None:
    """Each runtime's threads spin for a while after a run, and would slow the next one down."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def time_burst(runner: Runner, seconds: float) -> float:
    """The median, in milliseconds. The first run only warms up, unless it takes all the time."""
    wait_until_idle()
    os.sched_setaffinity(0, CORES[:1])
    times: list[float] = []
    while sum(times) < seconds or (len(times) < 3 and times[0] < 4 * seconds):
        start = time.perf_counter()
        runner()
        times.append(time.perf_counter() - start)
    os.sched_setaffinity(0, CORES)
    return statistics.median(times[1:] or times) * 1e3


def take_turns(
    ours: Runner, peers: Sequence[Runner], rounds: int, burst: float
) -> tuple[list[float], list[list[float]]]:
    """The time of each round: ours, and each peer's."""
    own: list[float] = []
    theirs: list[list[float]] = [[] for _ in peers]
    start = time.monotonic()
    for done in range(rounds):
        elapsed = time.monotonic() - start
        if any(done >= least and elapsed > seconds for least, seconds in PATIENCE.items()):
            break
        best = min((min(times) for times in theirs if times), default=0)
        own.append(time_burst(ours, burst))
        for peer, times in zip(peers, theirs):
            if elapsed < min(PATIENCE.values()) or min(times) <= HOPELESS * best:
                times.append(time_burst(peer, burst))
    return own, theirs
