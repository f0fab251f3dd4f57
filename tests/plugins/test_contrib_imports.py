"""import-linter sees only packages of this distribution, so contrib's modules are checked here."""

import ast
from pathlib import Path

import pytest

import karmada_sched

MODULES = sorted(Path(__file__).parents[2].glob("contrib/plugins/*/*.py"))
PUBLIC = {f"karmada_sched.{name}" for name in karmada_sched.__all__}


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.parent.name)
def test_a_contrib_plugin_imports_only_the_public_api(path):
    imported = {
        f"{statement.module}.{alias.name}" if isinstance(statement, ast.ImportFrom) else alias.name
        for statement in ast.walk(ast.parse(path.read_text()))
        if isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names
    }
    assert {name for name in imported if name.startswith("karmada_sched")} <= PUBLIC
