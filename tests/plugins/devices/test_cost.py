"""A selector that may cost too much is refused before it runs, and ordinary ones are not."""

import pytest

import karmada_sched
from karmada_sched import InputError
from karmada_sched.testing import deployment
from karmada_sched_plugins.devices import selectors
from karmada_sched_plugins.devices.selectors import Selector
from tests.plugins.devices import dra
from tests.plugins.devices.test_selectors import MEMORY, MODEL, OWN, SLOT, verdict
from tests.support.estimator import serving

NESTED = "lists.range(9000).all(a, lists.range(9000).size() > 0)"
TEN = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"


def doubled(start, twice="v + v", times=26):
    return (
        f"cel.bind(v, {start}, " + f"cel.bind(v, {twice}, " * times + "v == v" + ")" * (times + 1)
    )


@pytest.mark.parametrize(
    "expression",
    [
        pytest.param(NESTED, id="ranges in a loop"),
        pytest.param("lists.range(900000000).size() > 0", id="one range"),
        pytest.param("lists.range(9000 * 9000).size() > 0", id="a product"),
        pytest.param(f"lists.range({SLOT}).size() > 0", id="a range that the device chooses"),
        pytest.param("lists.range(9000).map(a, a).size() > 0", id="a list that is copied"),
        pytest.param(f"{TEN}.all(a, " * 7 + "true" + ")" * 7, id="nested loops"),
        pytest.param(f"{OWN}.all(a, " * 4 + "true" + ")" * 4, id="nested loops over the device"),
        pytest.param(doubled('"abcdefgh"'), id="text that doubles"),
        pytest.param(doubled("device.driver"), id="the device's text that doubles"),
        pytest.param(doubled('dyn(device)["driver"]'), id="the same, by index"),
        pytest.param(doubled("[1]"), id="a list that doubles"),
        pytest.param(doubled("[1]", "[v, v]"), id="a tree that doubles"),
        pytest.param(doubled('"ab"', "[v, v].join()"), id="join"),
        pytest.param(doubled('"ab"', '"%s%s".format([v, v])'), id="format"),
        pytest.param(doubled('"ab"', 'v.replace("", v)', 6), id="replace"),
        pytest.param(doubled('"\\\\"', "strings.quote(v)"), id="quote"),
        pytest.param(doubled("[1]", "[v, v].flatten()"), id="flatten"),
        pytest.param(doubled('"ab"', "optional.of(v).optMap(w, w + w).value()", 20), id="optMap"),
        pytest.param("[1]" + ".map(a, {a: a})" * 14 + " == []", id="a type that doubles"),
        pytest.param("lists.range(9000).distinct().size() > 0", id="distinct"),
        pytest.param("sets.contains(lists.range(9000), lists.range(9000))", id="sets"),
        pytest.param(f'{TEN}.all(a, {MODEL}.matches(r"\\pL{{100}}"))', id="a large regex"),
        pytest.param(f'{TEN}.all(a, {MODEL}.matches("\\\\" + "pL{{100}}"))', id="a hidden one"),
    ],
)
def test_over_the_limit(expression):
    assert Selector(expression).problem == "is over the cost limit of 1,000,000"


@pytest.mark.parametrize(
    "expression",
    [
        ".lists.range(900000000).size() > 0",
        "google.protobuf.ListValue{values: lists.range(9000)}.map(a, a).size() > 0",
    ],
)
def test_no_other_syntax_gets_past_the_limit(expression):
    assert "does not compile" in Selector(expression).problem


@pytest.mark.parametrize(
    "expression",
    [
        'device.attributes.exists(d, device.attributes[d].exists(n, n == "model"))',
        'device.attributes.exists(d, device.attributes[d].exists(n, n.matches("^mod(el|e)$")))',
        "device.capacity.all(d, device.capacity[d].all(n, device.capacity[d][n].isInteger()))",
        f'["^A", "^H[0-9]{{3}}$"].exists(p, {MODEL}.matches(p))',
        f'!{MODEL}.matches("^GPU-[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}$")',
        f'{MODEL}.matches("^" + {MODEL}.substring(0, 1))',
        f'{MODEL}.lowerAscii().replace("h", "a").split("0").exists(p, p.startsWith("a"))',
        f"lists.range(64).exists(n, n == {SLOT})",
        f'{OWN}.map(n, n).filter(n, n != "slot").sort().join(",").contains("model")',
        " || ".join(f'{MEMORY}.compareTo(quantity("{n}Gi")) == 0' for n in range(100)),
        f"{MODEL} in {[f'H{n}' for n in range(900)]}",
    ],
    ids=lambda expression: expression[:60],
)
def test_within_the_limit(expression):
    assert verdict(Selector(expression)) is True


def test_a_regex_does_not_backtrack():
    assert verdict(Selector(f'"{"a" * 60}!".find("(a+)+$") == ""')) is True


def test_too_many_turns_of_a_loop_are_an_error_and_no_crash():
    assert "budget" in verdict(Selector("lists.range(20000).all(a, true)"))


def test_it_is_refused_from_files_and_over_grpc():
    member = dra.gpu_nodes(a=[dra.gpu()])
    given = (deployment(**dra.claiming("gpus")), dra.template(dra.ask(1, NESTED)))
    with serving({"a": member}) as address:
        for source in (member, address):
            (found,) = karmada_sched.estimate(given, members={"a": source}, on_warning=len)
            assert (found.count, "over the cost limit" in found.limited_by) == (0, True)


def test_a_request_has_no_more_selectors_than_kubernetes_allows():
    member = [*dra.gpu_nodes(a=[dra.gpu()]), dra.template(dra.ask(1, *["true"] * 33))]
    with pytest.raises(InputError, match="selectors: has 33 entries; the limit is 32"):
        dra.estimate(member)


def test_all_selectors_share_one_limit_on_their_verdicts(monkeypatch):
    monkeypatch.setattr(selectors, "_MOST_VERDICTS", 5)
    assert [verdict(Selector(f"{SLOT} == {n}")) for n in range(9)].index(True) == 3
    assert len(selectors._verdicts) <= 5
