"""The pages in headless Chromium."""

import os
import re
import shutil

import pytest

from tests.karmada_sched.report.browser import Browser
from tests.karmada_sched.report.pages import COMMANDS, huge_page

DESKTOP, TABLET, PHONE = 1280, 860, 360
UNFOLD = "for (const each of document.querySelectorAll('details')) each.open = true"
OVERFLOWING = """
[...document.querySelectorAll('html, .runs > *, section, article, figure, nav a, th, td')]
  .filter(each => each.scrollWidth > each.clientWidth + 1)
  .slice(0, 5).map(each => each.outerHTML.slice(0, 200))
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("REQUIRE_E2E") else pytest.skip)("chromium is not on PATH")
    opened = Browser(program, tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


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
    assert 1 <= count_pages(browser.pdf()) <= 5
    assert overflowing(browser, (DESKTOP, TABLET, PHONE)) == {}
    assert browser.evaluate("document.querySelectorAll('script, img').length") == 0
    assert (browser.requests(), browser.complaints()) == ([address], [])
    links = "[...document.links].filter(each => !document.querySelector(each.hash)).length"
    assert browser.evaluate(links) == 0


@pytest.mark.parametrize("kind", ["plan", "against"])  # these have all the parts of the others
def test_so_does_a_huge_one(browser, show, kind):
    address = show(huge_page(kind))
    assert 1 <= count_pages(browser.pdf()) <= 30
    assert overflowing(browser, (DESKTOP, PHONE)) == {}
    assert (browser.requests(), browser.complaints()) == ([address], [])


def test_the_verdict_and_the_warnings_are_on_the_first_screen(browser, show):
    show(huge_page("plan"))
    tops = "['h1', '#warnings li'].map(q => document.querySelector(q).getBoundingClientRect().top)"
    verdict, warning = browser.evaluate(tops)
    assert 0 < verdict < warning < 400
