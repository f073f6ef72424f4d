"""The package's shape: its layers, its imports and its public names."""

import ast
import subprocess
import sys
from pathlib import Path

import drstable_xp as dx

ROOT = Path(dx.__file__).parent
LAYERS = [
    {"backend"},
    {"inputs", "results", "notices", "probe"},
    {"kernels"},
    {"execution"},
    {"quality", "embeddings"},
    {"workflows", "drstable"},
    {"__init__"},
    {"io", "plot", "estimators", "bench"},
    {"report"},
    {"cli"},
    {"__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_layer_imports_only_from_below():
    for path in ROOT.rglob("*.py"):
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for package, _, rest in (name.partition(".") for name in imported(path)):
            other = rest.partition(".")[0]
            if package == "drstable_xp" and other != own:
                assert LEVEL.get(other, LEVEL["__init__"]) < LEVEL[own], f"{path} imports {rest}"


def test_import_is_light_and_needs_no_gpu():
    program = """import sys
import drstable_xp as dx
heavy = 'cupy numba torch sklearn scipy pandas matplotlib dask distributed typer tqdm'.split()
assert not [name for name in heavy if sys.modules.get(name)]
assert dx.trustworthiness([[0], [1], [3]], [[0], [2], [6]], n_neighbors=1) == 1
assert not sys.modules.get('numba')
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT.parent)


def test_no_module_hides_a_public_function():
    functions = {name for name in dx.__all__ if callable(getattr(dx, name))}
    assert not functions & {path.stem for path in ROOT.iterdir()}
