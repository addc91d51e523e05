"""Time sclabel beside its peers, warm, in one run: ``uv run --group peers python benchmarks/speed.py DATA``."""

import argparse
import contextlib
import io
import logging
import time
import warnings
from collections.abc import Callable
from pathlib import Path

from harness import JOBS, Inputs, SelfTimed, is_chosen, load_jobs, table_row

_REPEAT_SECONDS = 2.0
"""After a first call, which imports and compiles, a call is repeated for this long. Its best time counts."""
_LONG_SECONDS = 20.0
"""A call that takes longer runs once."""


def measure(call: Callable[[], object], clock: Callable[[], float]) -> tuple[float, object]:
    times: list[float] = []
    while sum(times[1:]) < _REPEAT_SECONDS and len(times) < 6 and sum(times) < _LONG_SECONDS:
        start = clock()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            result = call()
        times.append(result if isinstance(result, SelfTimed) else clock() - start)
    return min(times), result


def run(title: str, inputs: Inputs, clock: Callable[[], float], *, with_peers: bool) -> str:
    race = JOBS[title](inputs)
    seconds, ours = measure(race.ours, clock)
    if not with_peers or not race.peers:
        return f"| {title} | {seconds:.3g} | | | |"
    peers = {name: measure(peer, clock) for name, peer in race.peers.items()}
    agreement = race.agreement(ours, next(iter(peers.values()))[1]) if race.agreement else ""
    return f"{table_row(title, seconds, {name: timed[0] for name, timed in peers.items()}, race.target)} {agreement} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cells/ and clusters/; see the benchmarks page")
    parser.add_argument("--only", nargs="+", default=[""], help="run the jobs whose titles contain one of these")
    parser.add_argument("--skip", nargs="+", default=[], help="but none whose title contains one of these")
    parser.add_argument("--variant", default="csr", choices=["csr", "csc", "dense", "deep", "many"])
    parser.add_argument("--fraction", type=float, default=1.0, help="shrink every number of cells")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds rather than wall seconds, for a busy machine")
    arguments = parser.parse_args()

    load_jobs()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    inputs = Inputs(arguments.data, arguments.variant, arguments.fraction)
    clock = time.process_time if arguments.cpu else time.perf_counter
    print("| Job | sclabel, s | Peers, s | Ratio | Agreement |\n|---|---|---|---|---|")
    for title in JOBS:
        if is_chosen(title, arguments.only, arguments.skip):
            print(run(title, inputs, clock, with_peers=not arguments.no_peers), flush=True)


if __name__ == "__main__":
    main()
