"""Train and score the models of docs/results.md, and write its tables.

Each run's scores are kept as a JSON file in the work folder's `scores`, so a second call resumes,
and scores from another machine can be copied in. A table holds the runs that have scores, and stays
as it is if none has.
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

from benchmarks import following
from benchmarks.common import table, write_tables
from benchmarks.protocols import pack, prepare
from benchmarks.results import cost, households, measured, synthetic, thresholding
from benchmarks.results.experiments import PROTOCOLS

TOPICS = (measured, synthetic, households, thresholding, cost)
HOMES = "homes"  # the protocol of `benchmarks.following`, which runs in this process
NAMES = (*PROTOCOLS, HOMES)


def run_all(experiments, seeds, device, processes):
    """Do the runs that have no scores yet, the longest first."""
    jobs = [(e, seed) for e in experiments for seed in e.seeds[:seeds]]
    jobs = [(e, seed) for e, seed in jobs if not e.path(seed).exists()]
    jobs.sort(key=lambda job: job[0].steps or 0, reverse=True)
    for data in dict.fromkeys(data for e, _ in jobs for data in e.stores):
        prepare(data)
    began, failures = time.perf_counter(), []
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        names = {pool.submit(e.run, seed, device): e.path(seed).stem for e, seed in jobs}
        for future in as_completed(names):
            seconds, failure = time.perf_counter() - began, future.exception()
            print(f"{seconds:5.0f} s  {names[future]}: {failure or 'scored'}", flush=True)
            if failure:
                failures.append(failure)
    if failures:
        raise failures[0]


def saved_tables():
    """Each table that has a saved score, in Markdown, by the name of its marker."""
    tables = following.tables()
    for topic in TOPICS:
        for name, (columns, make_rows) in topic.TABLES.items():
            if rows := list(make_rows()):
                tables[name] = table(columns, rows)
    return tables


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks.results", description=__doc__)
    parser.add_argument(
        "protocols", nargs="*", metavar="PROTOCOL", help=f"{', '.join(NAMES)}; by default all"
    )
    parser.add_argument("--model", help="run only this model")
    parser.add_argument("--seeds", type=int, help="run only so many seeds of each")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="runs at once")
    parser.add_argument("--page-only", action="store_true", help="run nothing, and write the page")
    parser.add_argument(
        "--pack",
        type=Path,
        metavar="FOLDER",
        help="only write a small folder that serves as SNS_FAST_TEST_DATA for waveforms",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.protocols) - set(NAMES):
        parser.error(f"no protocol is named {unknown.pop()}")
    return arguments


def main():
    arguments = parse_arguments()
    if arguments.pack:
        pack(arguments.pack)
        return
    if not arguments.page_only:
        names = arguments.protocols or NAMES
        chosen = [e for name in names if name != HOMES for e in PROTOCOLS[name]]
        if arguments.model:
            chosen = [e for e in chosen if e.model == arguments.model]
        run_all(chosen, arguments.seeds, arguments.device, arguments.processes)
        if HOMES in names and arguments.model in (None, "harmonic"):
            following.measure()
    tables = saved_tables()
    print(*tables.values(), sep="\n\n")
    write_tables(tables)


if __name__ == "__main__":
    main()
