"""The plugin on Alibaba's cluster-trace-gpu-v2023, whose pods ask for thousandths of a GPU."""

import csv
import os
import random
from pathlib import Path

import pytest

import karmada_sched
from karmada_sched.testing import deployment, node, pod

MILLI, INDEX = "example.com/gpu-milli", "example.com/gpu-index"
BESIDE_THE_CHECKOUT = Path(__file__).parent / "../../../../../shared/data/alibaba-gpu-2023"
TRACE = Path(os.environ.get("GPU_TRACE", BESIDE_THE_CHECKOUT))
pytestmark = pytest.mark.skipif(not TRACE.is_dir(), reason="GPU_TRACE names no folder")


def gpu_rows(name, column):
    with (TRACE / name).open() as file:
        return [row for row in csv.DictReader(file) if int(row[column])]


def sizes(row, thousandths):
    memory = f"{row['memory_mib']}Mi"
    return {"cpu": f"{row['cpu_milli']}m", "memory": memory, "resources": {MILLI: thousandths}}


class Machine:
    """Hands out devices pod by pod, as a device plugin does."""

    def __init__(self, row):
        self.row, self.pods = row, 0
        self.left = {key: int(row[key]) for key in ("cpu_milli", "memory_mib")}
        self.gpus = [1000] * int(row["gpu"])

    def copy(self):
        twin = Machine(self.row)
        twin.pods, twin.left, twin.gpus = self.pods, dict(self.left), list(self.gpus)
        return twin

    def admit(self, row):
        share, count = int(row["gpu_milli"]), int(row["num_gpu"])
        usable = sorted((free, index) for index, free in enumerate(self.gpus) if free >= share)
        if len(usable) < count or self.pods == 110:
            return []
        if any(left < int(row[key]) for key, left in self.left.items()):
            return []
        self.pods += 1
        self.left = {key: left - int(row[key]) for key, left in self.left.items()}
        for _, index in usable[:count]:
            self.gpus[index] -= share
        return [index for _, index in usable[:count]]

    def room_for(self, row):
        twin = self.copy()
        while twin.admit(row):
            pass
        return twin.pods - self.pods


def test_estimates_equal_what_the_devices_hold():
    machines = [Machine(row) for row in gpu_rows("nodes.csv", "gpu")]
    member = [node(m.row["sn"], **sizes(m.row, 1000 * len(m.gpus))) for m in machines]
    dice, pods = random.Random(0), gpu_rows("pods.csv", "num_gpu")
    for row in pods:
        for machine in dice.sample(machines, 20):
            if devices := machine.admit(row):
                size = sizes(row, int(row["gpu_milli"]) * len(devices))
                indexes = {INDEX: ",".join(map(str, devices))}
                member.append(pod(machine.row["sn"], annotations=indexes, **size))
                break
    shapes = {int(row["gpu_milli"]) * int(row["num_gpu"]): row for row in reversed(pods)}
    workloads = [deployment(f"w{milli}", **sizes(row, milli)) for milli, row in shapes.items()]
    real = [sum(machine.room_for(row) for machine in machines) for row in shapes.values()]
    by_device, pooled = (
        [each.count for each in karmada_sched.estimate(workloads, members={"m": member}, enable=on)]
        for on in ("*,SharedGPUs", "*")
    )
    print(f"{len(machines)} nodes, {len(member) - len(machines)} pods")
    for milli, *counts in sorted(zip(shapes, real, by_device, pooled, strict=True)):
        print("{} thousandths: {} fit; estimated {}, without the plugin {}".format(milli, *counts))
    assert by_device == real
    assert sum(pooled) > sum(real)
