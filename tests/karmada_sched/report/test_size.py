"""With 100 clusters, 5,000 nodes and 10,000 workloads, a page shows what matters most."""

import pytest

from karmada_sched.testing import binding, cluster
from tests.karmada_sched.report.pages import HUGE, Page, huge_page

LEFT_OUT = {
    "plan": {"moves": "9,800 more bindings", "waiting": "2,300", "reasons": "9,900 more decisions"},
    "schedule": {"moves": "7,300", "waiting": "2,300", "reasons": "92 more clusters"},
    "estimate": {"room": "9,800 more workloads", "reasons": "9,900 more workloads"},
    "simulate": {"waits": "450 more namespaces", "stranded": "1,800", "evictions": "4,800"},
    "against": {"waiting": "2,400", "capacity": "50 more clusters"},
}


@pytest.mark.parametrize("kind", HUGE)
def test_it_stays_under_5_mb_and_says_what_it_leaves_out(kind):
    assert len(huge_page(kind)) < 5_000_000
    page = Page(huge_page(kind))
    for section, words in LEFT_OUT[kind].items():
        assert f"Left out: {words}" in page[section]
    assert "300 workloads not sized" in page["warnings"]
    assert "100 warnings or more" in page["warnings"]


def test_the_clusters_that_are_lost_or_change_are_the_last_to_be_left_out(html):
    clusters = [cluster(f"c{number:03}", cpu=100 if number == 108 else 1) for number in range(110)]
    page = Page(html("plan", *clusters, binding(cpu=2), flags=["--without", "c109"]))
    assert page["capacity"].index("c109") < page["capacity"].index("c108")
    assert page["capacity"].index("c108") < page["capacity"].index("c000")
    assert "Left out: 10 more clusters" in page["capacity"]
