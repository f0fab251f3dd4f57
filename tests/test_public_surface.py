"""Pins what programs may rely on: the names, members, hooks, plugins and flags of the user docs.

To promise a member, list it in a table of the docs. A member that none lists is free to change.
After a deliberate change: python -m tests.test_public_surface > tests/public_surface.txt
"""

import enum
import inspect
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

import karmada_sched
from karmada_sched import testing
from karmada_sched.cli.commands import load_command
from karmada_sched.cli.main import cli
from karmada_sched.library.reporting import ReportingScheduler
from tests.docs.hook_reference import HOOKS
from tests.docs.shown import ARGUMENTS, CODE_WORDS, MEMBERS, WORDS

EXPORTED = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (karmada_sched, testing)
    for name in module.__all__
}


def is_class(value):
    """Exceptions and type aliases have no members to list."""
    is_ours = inspect.isclass(value) and value.__module__.startswith("karmada_sched")
    return is_ours and not issubclass(value, Exception)


COMMANDS = {name: load_command(name) for name in sorted(cli.commands)}
CLASSES = {value.__name__: value for value in EXPORTED.values() if is_class(value)}


def signature(name, function, shown=None):
    parts = []
    for each in inspect.signature(function).parameters.values():
        if shown is not None and each.name not in shown:
            continue
        if each.kind is each.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        parts.append(f"{stars}{each.name}{'' if each.default is each.empty else '='}")
    return f"{name}({', '.join(part for part in parts if part != 'self')})"


def class_lines(name, cls):
    arguments, members = ARGUMENTS.get(cls.__name__), sorted(MEMBERS.get(cls.__name__, ()))
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{member} = {cls[member].value}" for member in members)
        return
    yield f"{name}: class" if arguments is None else signature(name, cls, arguments)
    if "__call__" in vars(cls):
        yield signature(f"{name}.__call__", cls.__call__)
    for member in members:
        value = getattr(cls, member, None)
        is_method = inspect.isfunction(value) or inspect.ismethod(value)
        yield signature(f"{name}.{member}", value) if is_method else f"{name}.{member}"


def command_lines(path, command):
    """Those of ``--help``. A server also takes, unlisted, all flags of the program it replaces."""
    options = [each for each in command.params if isinstance(each, click.Option)]
    shown = [each for each in options if not each.hidden or " serve " in path]
    yield from sorted(f"{path} {flag}" for each in shown for flag in each.opts)
    for name, below in sorted(getattr(command, "commands", {}).items()):
        yield from command_lines(f"{path} {name}", below)


def surface():
    for name, value in EXPORTED.items():
        if is_class(value):
            yield from class_lines(name, value)
        elif inspect.isclass(value) and issubclass(value, Exception):
            yield f"{name}: {value.__base__.__name__}"
        else:
            yield signature(name, value) if inspect.isfunction(value) else name
    yield from (signature(f"hook {name}", hook) for name, hook in sorted(HOOKS.items()))
    with ReportingScheduler() as scheduler:
        for info in scheduler.describe_plugins():
            if info.distribution == "karmada-sched" and info.name in WORDS:
                yield f"plugin {info.name}: {', '.join(info.chains)}"
    yield from command_lines("karmada-sched", click.Group(commands=COMMANDS, params=cli.params))


def test_the_surface_is_the_pinned_one():
    assert (
        list(surface()) == Path(__file__).with_name("public_surface.txt").read_text().splitlines()
    )


def test_the_docs_show_every_exported_name():
    others = {name.rpartition(".")[2] for name, value in EXPORTED.items() if not is_class(value)}
    assert others - CODE_WORDS == set()


def test_the_docs_have_a_row_for_each_exported_class_and_for_no_other():
    assert {*MEMBERS, *ARGUMENTS} == set(CLASSES)


def test_the_members_that_the_docs_list_exist():
    def has(cls, member):
        is_declared = hasattr(cls, member) or member in inspect.get_annotations(cls)
        return is_declared or re.search(rf"self\.{member}(: .*)? = ", inspect.getsource(cls))

    listed = [(name, member) for name, members in MEMBERS.items() for member in members]
    assert [(name, member) for name, member in listed if not has(CLASSES[name], member)] == []


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_constructor_takes_the_listed_arguments_in_their_order_and_needs_no_other(name):
    real = inspect.signature(CLASSES[name])
    by_keyword = {key for key, each in real.parameters.items() if each.kind is each.KEYWORD_ONLY}
    by_position = [key for key in ARGUMENTS[name] if key not in by_keyword]
    bound = real.bind(*by_position, **{key: key for key in by_keyword & {*ARGUMENTS[name]}})
    assert dict(bound.arguments) == {key: key for key in ARGUMENTS[name]}


@pytest.mark.parametrize(
    "arguments",
    ["--help", "--version", "serve --help", "serve estimator --help", "demo", "plugins"],
)
def test_help_and_offline_commands_import_no_client_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "karmada_sched", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"kubernetes", "grpc", "aiohttp"}


def test_every_command_shows_an_example():
    def leaves(command):
        below = list(getattr(command, "commands", {}).values())
        return [leaf for each in below for leaf in leaves(each)] or [command]

    every = leaves(click.Group(commands=COMMANDS))
    assert [each.name for each in every if "karmada-sched " not in each.help] == []


def test_the_shell_completes_commands_and_flags(monkeypatch, capsys):
    monkeypatch.setenv("_KARMADA_SCHED_COMPLETE", "bash_complete")
    for words, completion in (
        ("serve quo", "quota-controller"),
        ("schedule --all", "--all-members"),
    ):
        monkeypatch.setenv("COMP_WORDS", f"karmada-sched {words}")
        monkeypatch.setenv("COMP_CWORD", "2")
        with pytest.raises(SystemExit):
            cli.main([], prog_name="karmada-sched")
        assert capsys.readouterr().out.strip() == f"plain,{completion}"


if __name__ == "__main__":
    print("\n".join(surface()))
