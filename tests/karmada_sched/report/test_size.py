"""A large result has a line for each workload, on a page of limited size."""

import random
import re

import pytest

from karmada_sched.report import listing, strips
from karmada_sched.report.background import Background
from karmada_sched.report.lines import Line, Result
from karmada_sched.report.page import Verdict, render_page
from karmada_sched.report.reasons import ByCluster, Finding, Standing
from karmada_sched.report.tables import Mark
from karmada_sched.testing import binding, cluster
from tests.karmada_sched.report.pages import HUGE, WORKLOADS, Page, capacity, huge_page, key_of

A, B = Finding(Standing.NO_ROOM, "a"), Finding(Standing.REFUSED, "b")
COMMON = "none of the 100 eligible clusters has room" + ", alas" * 20


@pytest.mark.parametrize("kind", HUGE)
def test_each_workload_has_one_line(kind):
    names = re.findall(
        r"<b>(?:Deployment )?(machine-learning[^<]*)</b> <i>\d+ pods", huge_page(kind)
    )
    assert sorted(names) == sorted(map(key_of, range(WORKLOADS)))


def test_10_000_lines_that_all_differ_on_100_clusters_stay_under_5_mb():
    rng, names = random.Random(0), [each.name for each in capacity()]
    kinds = [Finding(Standing.NO_ROOM, f"nodes have too little of {n} free") for n in range(50)]
    lines = []
    for number in range(10_000):
        findings = ByCluster(dict(zip(names, rng.choices(kinds, k=100), strict=True)))
        reason = f"{COMMON} for {number} replicas" if number % 2 else COMMON
        result = Result(Mark("No room", "bad"), reason, ["What would help: " * 20], [findings])
        lines.append(Line(key_of(number), "8 pods", "Requests: 1 cpu for each pod", [result]))
    shown = listing.listing_of({"waiting": lines, "moves": []})
    text = render_page("schedule", [Verdict("", False)], [capacity()], Background(), listing=shown)
    assert len(text) < 5_000_000
    assert len(re.findall("</b> <i>8 pods</i>", text)) == 10_000
    assert '<li id="r1">Its reason is left out' in text
    assert f'<li id="r2">{COMMON}' in text
    assert "workloads have no remarks" in text


def test_a_strip_has_a_letter_for_each_cluster_and_ranges_for_blocks_that_are_alike():
    findings = {f"c{n:02}": B if n in (2, 3) else A for n in range(1, 44)}
    key = strips.Key([findings])
    assert key.strip(findings) == "1:abbaaaaaaa 11-43:a"
    assert key.strip({"c42": B}) == "41:.b."


def test_the_key_has_a_limit(monkeypatch):
    monkeypatch.setattr(strips, "_MOST_FINDINGS", 53)
    findings = {f"c{n:02}": Finding(Standing.REFUSED, str(n)) for n in range(56)}
    key = strips.Key([findings])
    assert key.strip(findings).endswith("51:YZa1b1b1b1")
    assert "rare reason" in dict(key.entries)["b1"].gist


def test_the_clusters_that_are_lost_or_change_are_the_last_to_be_left_out(html):
    clusters = [cluster(f"c{number:03}", cpu=100 if number == 108 else 1) for number in range(110)]
    page = Page(html("plan", *clusters, binding(cpu=2), flags=["--without", "c109"]))
    assert page["capacity"].index("c109") < page["capacity"].index("c108")
    assert page["capacity"].index("c108") < page["capacity"].index("c000")
    assert "Left out: 10 more clusters" in page["capacity"]


def test_what_would_help_is_the_last_remark_to_be_left_out(monkeypatch):
    monkeypatch.setattr(listing, "_ROOM", 40_000)
    monkeypatch.setattr(listing, "_LEAST_ROOM_FOR_WORDS", 0)
    results = [
        Result(Mark("No room", "bad"), "full", ["a remark " * 20], remedy=f"add {n % 9} nodes " * 9)
        for n in range(300)
    ]
    lines = [Line(f"w{n}", "1 pod", "", [each]) for n, each in enumerate(results)]
    shown = listing.listing_of({"waiting": lines, "moves": []})
    text = render_page("schedule", [Verdict("", False)], [()], Background(), listing=shown)
    *_, number = re.findall(r'<b>w299</b>.*href="#r(\d+)">What would help', text)
    assert f'<li id="r{number}">{results[299].remedy}' in text
    assert shown.without_remarks
