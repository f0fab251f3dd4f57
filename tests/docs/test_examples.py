"""Runs the examples of each page in order, in an empty folder. A fence's words say how.

``python``           runs, sharing its names with the page's other Python fences
``LANGUAGE file=F``  is saved as F, and not run
``sh run``           runs in bash, and must succeed; with ``exit=N``, must end with that code
``text output``      is what the fence before it printed; ``...`` stands for anything
``sh serve``         runs until the page ends; its ``--server-port`` is swapped for a free one
``LANGUAGE skip``    is left alone, like all other fences

Any YAML that is a SchedulerConfiguration must also be a valid one.
"""

import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest
import yaml

from karmada_sched.library.sources import read_configuration
from tests.support.processes import Process, free_port, is_listening

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("contrib/plugins/*/*.md")),
]
FENCE = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)


class Reader:
    """Does what a page says."""

    def __init__(self, module, stack):
        self.names, self.stack, self.printed, self.ports = vars(module), stack, "", {}

    def follow(self, where, language, words, body):
        options = dict(word.partition("=")[::2] for word in words)
        if "skip" in options:
            return
        for written, port in self.ports.items():
            body = re.sub(rf"\b{written}\b", str(port), body)
        if language == "yaml" and "kind: SchedulerConfiguration" in body:
            read_configuration(yaml.safe_load(body))
        if "file" in options:
            Path(options["file"]).parent.mkdir(parents=True, exist_ok=True)
            Path(options["file"]).write_text(body)
        elif language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(body, where, "exec"), self.names)
            self.printed = printed.getvalue()
        elif "run" in options:
            done = subprocess.run(["bash", "-ec", body], capture_output=True, text=True)
            assert done.returncode == int(options.get("exit", 0)), (where, done.stdout, done.stderr)
            self.printed = done.stdout
        elif "output" in options:
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            matches = doctest.OutputChecker().check_output(body, self.printed, flags)
            assert matches, f"{where}: it printed\n{self.printed}"
        elif "serve" in options:
            self.serve(body)

    def serve(self, command):
        written = re.search(r"--server-port[ =](\d+)", command)[1]
        self.ports[written] = port = free_port()
        command = f"exec {command.replace(written, str(port))}"
        server = Process(["bash", "-c", command], Path("server.log"))
        self.stack.callback(server.stop)
        server.wait_until(lambda: is_listening(port))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("KARMADA_SCHED_DIR", str(tmp_path / "no-such-folder"))
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    text = page.read_text()
    with contextlib.ExitStack() as stack:
        reader = Reader(module, stack)
        for fence in FENCE.finditer(text):
            language, *words = fence[2].split() or [""]
            line = text.count("\n", 0, fence.start()) + 1
            reader.follow(f"{page.name}:{line}", language, words, textwrap.dedent(fence[3]))


def anchors(page):
    """Those that GitHub gives to its headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    def is_broken(path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", FENCE.sub("", page.read_text()))
    assert [each for each in links if is_broken(*each)] == []
