"""Times reading member dumps, and measures the peak memory of doing so.

    python -m contrib.benchmarks.read DUMP...

Each JSON dump is also written out as YAML, and read in that form.
"""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import yaml

import karmada_sched
from contrib.benchmarks.harness import peak_mib, report


def write_yaml(source: Path, target: Path) -> int:
    """Write it as kubectl would. Gives the number of nodes."""
    items = json.loads(source.read_bytes())["items"]
    with target.open("w") as out:
        out.write("apiVersion: v1\nitems:\n")
        out.writelines(yaml.dump([each], Dumper=yaml.CSafeDumper) for each in items)
        out.write("kind: List\n")
    return sum(each["kind"] == "Node" for each in items)


def read(path: Path) -> tuple[float, float]:
    started = time.perf_counter()
    karmada_sched.Scheduler(members={"member": path}).close()
    return time.perf_counter() - started, peak_mib(os.getpid())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dumps", nargs="+", type=Path)
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        for dump in parser.parse_args().dumps:
            as_yaml = Path(folder) / "dump.yaml"
            nodes = fresh.submit(write_yaml, dump, as_yaml).result()
            for form, path in (("JSON", dump), ("YAML", as_yaml)):
                seconds, peak = fresh.submit(read, path).result()
                note = f"{path.stat().st_size / 2**20:.0f} MiB file, peak {peak:.0f} MiB"
                report(f"{nodes:,} nodes, {form}", seconds, "s", note=note)


if __name__ == "__main__":
    main()
