"""Times the commands that do little but start.

python -m contrib.benchmarks.start [--release CHECKOUT]

The targets are shares of the CPU time of version 0.2.0. The two versions take turns.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from contrib.benchmarks.command import add_release_option, run_command
from contrib.benchmarks.harness import report

TARGETS = {"--help": 0.33, "demo": 0.67}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_release_option(parser)
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    versions = [None, options.release] if options.release else [None]
    with tempfile.TemporaryDirectory() as folder:
        for word, target in TARGETS.items():
            _, *turns = (
                [run_command([word], Path(folder), each).seconds for each in versions]
                for _ in range(1 + options.runs)
            )
            ours, *theirs = map(statistics.median, zip(*turns, strict=True))
            report(word, ours, "s")
            for seconds in theirs:
                report(
                    f"{word}: against the release", ours / seconds, "", target, f"{seconds:.3f} s"
                )


if __name__ == "__main__":
    main()
