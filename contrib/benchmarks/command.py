"""Runs the command as a user does, from this checkout or from that of a release."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    """Of CPU time."""
    peak_mib: float


def add_release_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--release",
        type=lambda text: Path(text).resolve(strict=True),
        metavar="CHECKOUT",
        help="a checkout of another version, to time beside this one",
    )


def saved_as_flags(given: object, dumps: Mapping[str, object], folder: Path) -> list[str]:
    """Write the objects for ``-f``, and each member's dump."""

    def save(name: str, objects: object) -> Path:
        (path := folder / f"{name}.json").write_text(json.dumps(objects))
        return path

    members = (f"--member={name}={save(name, dump)}" for name, dump in dumps.items())
    return [f"-f{save('input', given)}", *members]


def run_command(
    arguments: Iterable[str], scratch: Path, release: Path | None = None, exit_code: int = 0
) -> Usage:
    """The first run in a `scratch` folder also compiles the source, as an installation has."""
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch)}
    if release:
        variables["PYTHONPATH"] = os.pathsep.join(map(str, (release, release / "plugins")))
    command, log = [sys.executable, "-m", "karmada_sched", *arguments], scratch / "errors"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=errors, cwd=scratch, env=variables
        ) as process,
    ):
        _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) != exit_code or "Traceback" in log.read_text():
        raise RuntimeError(f"the command has ended with {code}: {log.read_text()}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
