"""The shape of the package: its layers and its public names."""

import ast
import graphlib
import inspect
import re
from pathlib import Path

import bandit_jax as bj

PACKAGE = Path(bj.__file__).parent
# A module may import from its own part, and from the layers listed before its own.
LAYERS = [
    *({"__version__", "_xla"}, {"_support"}, {"random"}, {"ops"}, {"protocols"}, {"_engine"}),
    *({"infinite", "multiplay"}, {"theory"}, {"results"}, {"experiment"}),
    *({"gradients", "clicklogs"}, {"exact"}, {"cli"}, {"__init__", "__main__"}),
]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for package, *rest in (name.split(".") for name in names):
            if package == "bandit_jax":
                yield rest[0] if rest else "exact"  # the public names reach that high


def parts_and_imports():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        yield from ((own, other, path) for other in imported_parts(path) if other != own)


def test_imports_point_one_way():
    edges = list(parts_and_imports())
    assert {own for own, _, _ in edges} >= {"cli", "_engine", "multiplay"}
    assert [edge for edge in edges if HEIGHT[edge[1]] >= HEIGHT[edge[0]]] == []


def test_the_engine_knows_no_particular_problem():
    known = {other for own, other, _ in parts_and_imports() if own == "_engine"}
    assert known and not known & {"infinite", "multiplay"}


def imported_modules(path):
    """The package's modules that the file names, `TYPE_CHECKING` blocks and functions included."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("bandit_jax"):
            for alias in node.names:
                below = f"{node.module}.{alias.name}"
                yield below if below in MODULES else node.module


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imported_modules(path)) - {name} for name, path in MODULES.items()}
    assert sum(map(len, graph.values())) > len(graph)
    graphlib.TopologicalSorter(graph).prepare()


def test_policies_and_rules_import_nothing_private():
    paths = [*PACKAGE.glob("multiplay/policies/*.py"), *PACKAGE.glob("infinite/rules/*.py")]
    imported = {(path.name, module) for path in paths for module in imported_modules(path)}
    assert ("thompson.py", "bandit_jax.ops") in imported
    assert [pair for pair in imported if "._" in pair[1]] == []


def test_unstable_interfaces_of_jax_stay_in_one_folder():
    unstable = re.compile(
        r"jax\.(core|extend|experimental|interpreters|custom_batching|_src)\b"
        r"|optimization_barrier|default_backend|xla_(cpu|gpu)"
    )
    folders = {name.split(".")[1] for name, p in MODULES.items() if unstable.search(p.read_text())}
    assert folders == {"_xla"}


def is_undocumented(value):
    """A dataclass or named tuple with no docstring is given its signature as one."""
    signature = inspect.isclass(value) and str(value.__doc__).startswith(f"{value.__name__}(")
    return signature or not value.__doc__


def test_every_public_name_has_a_docstring_of_its_own():
    modules = [bj, *filter(inspect.ismodule, (getattr(bj, name) for name in bj.__all__))]
    public = {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in m.__all__}
    assert {"bandit_jax.simulate", "bandit_jax.theory.p"} <= set(public)
    assert [name for name, value in public.items() if is_undocumented(value)] == []


def undescribed_arguments(function, doc):
    try:
        names = set(inspect.signature(function).parameters) - {"self", "cls"}
    except ValueError:
        return []
    described = re.findall(r"^\s+\*{0,2}(\w+(?:, \w+)*): ", doc or "", re.MULTILINE)
    return sorted(names - {name for each in described for name in each.split(", ")})


def test_every_argument_of_a_public_name_is_described():
    modules = [bj, *filter(inspect.ismodule, (getattr(bj, name) for name in bj.__all__))]
    public = {name: getattr(module, name) for module in modules for name in module.__all__}
    methods = inspect.getmembers(bj.Result, inspect.isfunction)
    public |= {f"Result.{name}": method for name, method in methods if not name.startswith("_")}
    missing = {
        name: undescribed_arguments(value, value.__doc__)
        for name, value in public.items()
        if callable(value)
    }
    assert "simulate" in missing
    assert {name: names for name, names in missing.items() if names} == {}
