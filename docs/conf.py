"""Builds the manual with Sphinx. A broken link or a public name left out fails the build."""

import inspect

from docutils.statemachine import StringList
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

import bandit_jax as bj

project, release = "bandit_jax", bj.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, default_role, myst_heading_anchors = "furo", "literal", 3
autodoc_typehints, autodoc_member_order, autodoc_inherit_docstrings = "none", "bysource", False
napoleon_use_ivar, napoleon_attr_annotations = True, False

PUBLIC = {name: getattr(bj, name) for name in bj.__all__}
MODULES = {name: value for name, value in PUBLIC.items() if inspect.ismodule(value)}


def entry(module, name):
    value = getattr(module, name)
    kind = "class" if inspect.isclass(value) else "function" if callable(value) else "data"
    is_policy = isinstance(getattr(value, "label", None), str)
    members = ["   :members:"] * (kind == "class" and not is_policy)
    return [f".. auto{kind}:: {module.__name__}.{name}", *members, ""]


def own_names(module):
    """A name that the package or an earlier module also offers is documented there."""

    def home(name):
        value = getattr(module, name)
        places = [bj, *MODULES.values()]
        return next(p for p in places if name in p.__all__ and getattr(p, name) is value)

    return [name for name in module.__all__ if home(name) is module]


class DefinedIn(SphinxDirective):
    """Documents the package's own names that are defined in the given parts of it."""

    required_arguments, final_argument_whitespace = 1, True

    def run(self):
        parts = tuple(f"bandit_jax.{part}" for part in self.arguments[0].split())
        names = [n for n in PUBLIC if n not in MODULES and PUBLIC[n].__module__.startswith(parts)]
        return self.parse_text_to_nodes(StringList([x for n in names for x in entry(bj, n)]))


class NamesIn(SphinxDirective):
    """Documents a public module."""

    required_arguments = 1

    def run(self):
        module = MODULES[self.arguments[0]]
        lines = [line for name in own_names(module) for line in entry(module, name)]
        return self.parse_text_to_nodes(StringList([*module.__doc__.splitlines(), "", *lines]))


def skip_fields(app, what, name, value, skip, options):
    """The fields of a record are described in its own docstring."""
    return skip or "Alias for field number" in (value.__doc__ or "") or None


def report_missing(app, exception):
    listed = app.env.domains["py"].objects
    wanted = [f"bandit_jax.{name}" for name in PUBLIC if name not in MODULES]
    wanted += [
        f"{module.__name__}.{name}" for module in MODULES.values() for name in own_names(module)
    ]
    for name in set(wanted) - set(listed):
        logging.getLogger(__name__).warning("%s is missing from the reference", name)


def setup(app):
    app.add_directive("defined-in", DefinedIn)
    app.add_directive("names-in", NamesIn)
    app.connect("autodoc-skip-member", skip_fields)
    app.connect("build-finished", report_missing)
