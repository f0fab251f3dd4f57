"""The pages in headless Chromium, and what their script does in Firefox too."""

import contextlib
import json
import os
import re
import shutil

import pytest

from karmada_sched.report import listing
from karmada_sched.testing import binding, cluster
from tests.helpers import GPU
from tests.karmada_sched.report.browser import Browser
from tests.karmada_sched.report.firefox import Firefox
from tests.karmada_sched.report.pages import COMMANDS, HOSTILE, huge_page, member
from tests.karmada_sched.simulation.scenes import job

DESKTOP, TABLET, PHONE = 1280, 860, 360
UNFOLD = "for (const each of document.querySelectorAll('details')) each.open = true"
OVERFLOWING = """
[...document.querySelectorAll('html, .runs > *, section, article, figure, nav a, th, td')]
  .filter(each => each.scrollWidth > each.clientWidth + 1)
  .slice(0, 5).map(each => each.outerHTML.slice(0, 200))
"""
SEARCH = """(words, cluster) => {
  const [input, select] = document.querySelectorAll('search input, search select');
  select.value = cluster;
  select.dispatchEvent(new Event('change'));
  input.select();
  document.execCommand('insertText', false, words);
  const shown = [...document.querySelectorAll('.list > *')].filter(each => each.checkVisibility());
  for (const each of shown) each.style.contentVisibility = 'visible';
  return shown.map(each => each.innerText).join(' ');
}"""
PLACES = """parts => parts.map(part => {
  const text = document.querySelector('#moves summary').lastChild, range = new Range();
  range.setStart(text, text.data.indexOf(part));
  range.setEnd(text, range.startOffset + part.length);
  return range.getBoundingClientRect().left;
})"""


def started(kind, names, tmp_path_factory):
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("REQUIRE_E2E") else pytest.skip)(f"no {names[0]} on PATH")
    return contextlib.closing(kind(program, tmp_path_factory.mktemp("profile")))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with started(Browser, ("chromium", "chromium-browser"), tmp_path_factory) as opened:
        yield opened


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with started(Firefox, ("firefox-esr", "firefox"), tmp_path_factory) as opened:
        yield opened


@pytest.fixture(params=["browser", "firefox"])
def either(request, tmp_path):
    """Opens a page in each browser in turn, and gives that."""

    def open_page(text):
        (tmp_path / "page.html").write_text(text)
        opened = request.getfixturevalue(request.param)
        opened.open(tmp_path / "page.html")
        return opened

    return open_page


@pytest.fixture
def show(browser, tmp_path):
    def open_page(text):
        path = tmp_path / "page.html"
        path.write_text(text)
        browser.open(path)
        return path.as_uri()

    return open_page


def overflowing(browser, widths):
    browser.evaluate(UNFOLD)
    found = {}
    for width in widths:
        browser.resize(width)
        if elements := browser.evaluate(OVERFLOWING):
            found[width] = elements
    return found


def count_pages(pdf):
    assert pdf.startswith(b"%PDF")
    return len(re.findall(rb"/Type /Page\b", pdf))


def test_these_checks_notice_a_bad_page(browser, show):
    address = show("<img src='missing.png'><p style='width: 500px'>wide")
    assert browser.requests() == [address, address.replace("page.html", "missing.png")]
    assert list(overflowing(browser, (DESKTOP, PHONE))) == [PHONE]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_asks_for_nothing_fits_any_width_and_prints(browser, show, hostile_html, command):
    address = show(hostile_html(command))
    assert 1 <= count_pages(browser.pdf()) <= 6
    assert overflowing(browser, (DESKTOP, TABLET, PHONE)) == {}
    assert browser.evaluate("document.querySelectorAll('script, img').length") == 1
    assert (browser.requests(), browser.complaints()) == ([address], [])
    links = "[...document.links].filter(each => !document.querySelector(each.hash)).length"
    assert browser.evaluate(links) == 0


@pytest.mark.parametrize("kind", ["plan", "against"])  # these have all the parts of the others
def test_so_does_a_huge_one(browser, show, kind):
    address = show(huge_page(kind))
    assert overflowing(browser, (DESKTOP, PHONE)) == {}
    assert (browser.requests(), browser.complaints()) == ([address], [])


def test_the_verdict_and_the_warnings_are_on_the_first_screen(browser, show):
    show(huge_page("plan"))
    tops = "['h1', '#warnings li'].map(q => document.querySelector(q).getBoundingClientRect().top)"
    verdict, warning = browser.evaluate(tops)
    assert 0 < verdict < warning < 400


def search(browser, words, cluster=""):
    """What a reader sees of the workloads after typing and choosing."""
    text = browser.evaluate(f"({SEARCH})(...{json.dumps([words, cluster])})")
    return " ".join(text.split())


@pytest.fixture
def crowded(html, monkeypatch):
    """Only the first line of each section is in words, and the others share their reasons."""
    monkeypatch.setattr(listing, "_ROOM", 0)
    monkeypatch.setattr(listing, "_room_for_words", lambda lines: 8)
    members = {f"c{n:02}": member(0, 0) for n in range(25)} | {"c13": member(4, 4)}
    clusters = [cluster(name, taints=[HOSTILE] * (name == "c02")) for name in members]
    jobs = [job(f"job-{n:02}", 5 + n) for n in range(20)]
    return html("schedule", *clusters, *jobs, binding("web"), members=members)


def test_a_reader_finds_a_workload_and_why_a_cluster_could_not_take_it(either, crowded):
    opened = either(crowded)
    found = search(opened, "JOB-17")
    assert (found.count("default/"), "default/job-17 1 pod No room" in found) == (1, True)
    assert "no eligible cluster has room for all its pods together" in found
    assert found.index("No room 1 cluster") < found.index("Lacks a resource 23 clusters")
    assert search(opened, "job-17", "c13").endswith(f"nodes have too little {GPU} free c13")
    assert search(opened, "job-17", "c24").endswith(f"nodes have no {GPU} c24")
    assert search(opened, "job-17", "c02").endswith(f"taint {HOSTILE}:NoSchedule c02")
    assert search(opened, "job-00", "c13").endswith(f"less than 5 {GPU} free (8 free in all))")
    assert search(opened, "nothing like it") == ""
    assert opened.evaluate("document.querySelectorAll('script, img').length") == 1


def test_printing_unfolds_and_folds_again(either, crowded):
    opened, folded = either(crowded), "document.querySelectorAll('details:not([open])').length"
    before = opened.evaluate(folded)
    opened.evaluate(f"addEventListener('beforeprint', () => window.printed = {folded})")
    opened.pdf()
    assert (opened.evaluate("window.printed"), opened.evaluate(folded)) == (0, before)
    assert before > 20


def test_without_the_script_all_is_shown(browser, show, crowded):
    show(crowded.replace("<script>", "<script> "))  # the policy refuses any other
    text = browser.evaluate(
        "[...document.querySelectorAll('.list > *, #key li')]"
        ".filter(each => each.checkVisibility()).map(each => each.textContent).join()"
    )
    assert all(f"default/job-{n:02}" in text for n in range(20))
    assert "1:aacaaaaaaa 11:aaabaaaaaa 21-25:a" in text
    assert f"a Lacks a resource nodes have no {GPU}" in text
    assert browser.evaluate("document.querySelector('search').hidden")


def test_right_to_left_names_keep_their_places(either, html):
    names = ["\u05d0\u05d1", "\u05d2\u05d3"]
    opened = either(html("schedule", *map(cluster, names), binding(replicas=6)))
    places = opened.evaluate(f"({PLACES})({json.dumps([names[0], '3', names[1]])})")
    assert places == sorted(places)
    assert "default/app" in search(opened, f"{names[0]} app")
