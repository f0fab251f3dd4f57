"""The reference pages, against the code that they describe."""

import importlib.metadata
import inspect

import attrs
import pytest

import karmada_sched
from karmada_sched.framework.chains import CHAINS
from karmada_sched.testing import check_plugin
from tests.docs.hook_reference import COMMON_ARGUMENTS, HOOKS, PAGE, expected_page

ROOT = PAGE.parents[1]


def rows(page):
    lines = (ROOT / "docs" / page).read_text().splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"]


def test_the_hook_reference_is_current():
    assert PAGE.read_text() == expected_page(), "run: python -m tests.docs.hook_reference"


@pytest.fixture(scope="module")
def arguments_given():
    """What each hook was called with, in a check of a plugin that asks for every argument."""
    given, methods = {}, {}
    for hook, spec in HOOKS.items():
        names = ", ".join(inspect.signature(spec).parameters)
        method = eval(
            f"lambda self, {names}: note({hook!r}, locals())", {"note": given.__setitem__}
        )
        methods[hook] = karmada_sched.hookimpl(method)
    check_plugin(type("Probe", (), methods))
    return given


@pytest.mark.parametrize("hook", HOOKS)
def test_each_hook_runs_with_the_arguments_that_it_promises(hook, arguments_given):
    assert hook in arguments_given, "no case of check_plugin reaches it"
    assert set(arguments_given[hook]) == {"self", *inspect.signature(HOOKS[hook]).parameters}


def test_every_hook_of_a_chain_offers_the_common_arguments():
    hooks = (hook for chain in CHAINS.values() for hook in chain.hooks)
    assert [hook for hook in hooks if COMMON_ARGUMENTS - HOOKS[hook].__annotations__.keys()] == []


def test_the_chains_and_their_defaults_are_listed():
    table = [row for row in rows("configuration.md") if row[0].strip("`") in CHAINS]
    listed = {row[0].strip("`"): tuple(filter(None, row[2].split(", "))) for row in table}
    assert listed == {name: chain.defaults for name, chain in CHAINS.items()}


def test_the_arguments_of_built_in_plugins_are_listed():
    entries = importlib.metadata.distribution("karmada-sched").entry_points
    real = {
        (entry.name, field.name.replace("_", ""), str(field.default).lower())
        for entry in entries.select(group="karmada_sched.plugins")
        if attrs.has(entry.load())
        for field in attrs.fields(entry.load())
    }
    table = [row for row in rows("configuration.md") if len(row) == 4][2:]
    assert {(name, key.strip("`").lower(), default) for name, key, default, _ in table} == real
