"""Imports run one way, and the library works without Streamlit. See docs/architecture.md."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import cplcore

ROOT = Path(__file__).parents[1]

# From the top down. A part may import itself and the layers below it, but not its neighbours.
LAYERS = [
    {"pages", "cli"},
    {"export"},
    {"figures"},
    {"review"},
    {"linear", "kernel"},
    {"solver", "suspects", "tables"},
    {"rules"},
    {"arrays", "compiling", "kinds", "paths", "progress", "threads"},
    {"errors", "files"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
LAUNCHER = "cplcore.cli.app"  # `cpl app` has to start Streamlit


def imported_names(source, package):
    """Every import, also inside functions. `from cplcore import X` counts as X's home."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            homes = cplcore._HOMES if module == "cplcore" else {}
            yield from (homes.get(alias.name, f"{module}.{alias.name}") for alias in node.names)


def part_of(name):
    return name.removeprefix("cplcore.").partition(".")[0]


def forbidden_imports(module, source):
    own = part_of(module)

    def allowed(name):
        top, other = name.partition(".")[0], part_of(name)
        if top == "streamlit":
            return own == "pages" or module == LAUNCHER
        if top in ("cplcore", "pages"):
            return other == own or DEPTH.get(other, -1) > DEPTH[own]
        return True

    return [name for name in imported_names(source, module.rpartition(".")[0]) if not allowed(name)]


@pytest.mark.parametrize("folder", ["cplcore", "pages"])
def test_imports_run_one_way(folder):
    files = set((ROOT / folder).rglob("*.py")) - {ROOT / "cplcore" / "__init__.py"}
    modules = {".".join(file.relative_to(ROOT).with_suffix("").parts): file for file in files}
    assert modules
    assert {part_of(module) for module in modules} <= set(DEPTH), "give the new part a layer"
    found = {
        module: forbidden_imports(module, file.read_text("utf-8"))
        for module, file in modules.items()
    }
    assert {module: names for module, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("cplcore.solver.path", "from cplcore.linear.lines import Line"),
        ("cplcore.solver.path", "from cplcore import KPlans"),
        ("cplcore.solver.path", "import cplcore"),
        ("cplcore.linear.lines", "from .. import kernel"),
        ("cplcore.tables.reading", "def late():\n    import cplcore.figures.theme"),
        ("cplcore.figures.theme", "import streamlit as st"),
        ("cplcore.cli.planes", "from streamlit.web import cli"),
        ("cplcore.cli.planes", "from pages.components import state"),
    ],
)
def test_a_wrong_import_is_caught(module, source):
    assert len(forbidden_imports(module, source)) == 1


def test_the_public_names_and_the_command_load_without_streamlit():
    program = (
        "import sys; sys.modules['streamlit'] = None\n"  # which makes importing it an error
        "from cplcore import *; import cplcore.cli, cplcore.export.equations"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
