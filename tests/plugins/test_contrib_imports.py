"""import-linter sees only packages of this distribution, so contrib's plugins are checked here."""

import ast
from pathlib import Path

import pytest

import karmada_sched

CONTRIB = Path(__file__).parents[2] / "contrib" / "plugins"
MODULES = sorted([*CONTRIB.glob("*/*.py"), *CONTRIB.glob("*/karmada_sched_*/**/*.py")])
PUBLIC = {f"karmada_sched.{name}" for name in karmada_sched.__all__}


@pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(CONTRIB)))
def test_a_contrib_plugin_imports_only_the_public_api(path):
    imported = {
        f"{statement.module}.{alias.name}" if isinstance(statement, ast.ImportFrom) else alias.name
        for statement in ast.walk(ast.parse(path.read_text()))
        if isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names
    }
    own = Path(path.relative_to(CONTRIB).parts[1]).stem
    foreign = {name for name in imported if name.partition(".")[0] != own}
    assert {name for name in foreign if name.startswith("karmada_sched")} <= PUBLIC
