"""No modules import each other in a circle, even inside a function or under TYPE_CHECKING."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import infogeo


def imports(package):
    """Return the modules of a package that each of its modules names in an import statement."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py")
    }

    def imported(path):
        parent = ".".join(path.parent.relative_to(package.parent).parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), parent)
                members = (f"{source}.{alias.name}" for alias in node.names)
                yield from (member if member in files else source for member in members)

    return {module: set(imported(path)) & set(files) for module, path in files.items()}


def circle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_no_modules_import_each_other_in_a_circle():
    graph = imports(Path(infogeo.__file__).parent)
    assert "infogeo.errors" in graph["infogeo.model.declaration"]
    assert circle(graph) == []


@pytest.mark.parametrize(
    "back", ["def f():\n    import p.a", "if TYPE_CHECKING:\n    from p.a import A", "from . import a"]
)
def test_a_circle_is_found_however_it_is_written(tmp_path, back):
    (package := tmp_path / "p").mkdir()
    (package / "a.py").write_text("from p import b")
    (package / "b.py").write_text(back)
    assert set(circle(imports(package))) == {"p.a", "p.b"}
