"""Which values of a traced program are computed from which, and whether derivatives get through."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Literal
from jaxtyping import PyTree

_FLAT = {"stop_gradient", "floor", "ceil", "round", "sign", "bitcast_convert_type"}
_COPIES = {"stored", "copy", "reshape", "squeeze", "broadcast_in_dim", "convert_element_type"}
_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "checkpoint": "jaxpr"}


class Node:
    """One array. It is `smooth` if it has a derivative in its parents, and a `copy` if it holds
    the same numbers as its one parent."""

    def __init__(self, like: Any, parents: Iterable["Node"] = (), operation: str = "") -> None:
        self.form, self.parents = jax.ShapeDtypeStruct(like.shape, like.dtype), list(parents)
        self.smooth = jnp.issubdtype(like.dtype, jnp.inexact) and operation not in _FLAT
        self.copy = operation in _COPIES and self.smooth == self.parents[0].smooth

    @property
    def is_step(self) -> bool:
        """Whether a derivative ends here, as at a comparison."""
        return not self.smooth and any(parent.smooth for parent in self.parents)

    def originals(self) -> list["Node"]:
        """This node, and those of which it is a copy."""
        return [self, *self.parents[0].originals()] if self.copy else [self]


def loop_variables(first: PyTree) -> PyTree:
    """Nodes that begin as `first`. `close_loop` says what they become."""
    return jax.tree.map(lambda node: Node(node.form, [node]), first)


def close_loop(variables: PyTree, following: PyTree) -> None:
    for variable, node in zip(*map(jax.tree.leaves, (variables, following)), strict=True):
        variable.parents.append(node)


def _results(equation: Any, operands: list[Node]) -> list[Node]:
    name, params = equation.primitive.name, equation.params
    forms = [var.aval for var in equation.outvars]
    if name in _CALLS:
        return _walk(params[_CALLS[name]], operands)
    if name == "cond":
        branches = [_walk(branch, operands[1:]) for branch in params["branches"]]
        return [
            Node(form, [operands[0], *rest]) for form, *rest in zip(forms, *branches, strict=True)
        ]
    if name == "scan" and "num_carry" in params:
        first, last = params["num_consts"], params["num_consts"] + params["num_carry"]
        carry = loop_variables(operands[first:last])
        results = _walk(params["jaxpr"], [*operands[:first], *carry, *operands[last:]])
        close_loop(carry, results[: len(carry)])
        results[: len(carry)] = carry
        return [Node(form, [node]) for form, node in zip(forms, results, strict=True)]
    if name == "while":
        first, last = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry = loop_variables(operands[last:])
        close_loop(carry, _walk(params["body_jaxpr"], [*operands[first:last], *carry]))
        goes_on = _walk(params["cond_jaxpr"], [*operands[:first], *carry])
        return [Node(node.form, [node, *goes_on]) for node in carry]
    # Anything else, such as a function with a derivative of its own, reads all of its operands.
    return [Node(form, operands, name) for form in forms]


def _walk(program: Any, inputs: Sequence[Node]) -> list[Node]:
    jaxpr = getattr(program, "jaxpr", program)
    known = dict(zip(jaxpr.invars, inputs, strict=True))

    def read(var: Any) -> Node:
        return Node(var.aval) if isinstance(var, Literal) or var not in known else known[var]

    for equation in jaxpr.eqns:
        results = _results(equation, list(map(read, equation.invars)))
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def follow(function: Callable[..., PyTree], *args: PyTree) -> PyTree:
    """`function(*args)`, with a `Node` in the place of each array."""
    forms = jax.tree.map(lambda node: node.form, args)
    program, results = jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*forms)
    return jax.tree.unflatten(jax.tree.structure(results), _walk(program, jax.tree.leaves(args)))


def anything(node: Node) -> bool:
    return True


def smooth(node: Node) -> bool:
    return node.smooth


def real(node: Node) -> bool:
    return jnp.issubdtype(node.form.dtype, jnp.inexact)


Filter = Callable[[Node], bool]


def sources(nodes: PyTree, given: Collection[Node] = (), through: Filter = anything) -> set[Node]:
    """`nodes` and all that they are computed from, no further back than those `given`, along the
    paths on which every node passes `through`."""
    found, waiting = set(), jax.tree.leaves(nodes)
    while waiting:
        node = waiting.pop()
        if node not in found and through(node):
            found.add(node)
            if node not in given:
                waiting.extend(node.parents)
    return found


def reached(
    origins: Iterable[Node],
    among: set[Node],
    given: Collection[Node] = (),
    through: Filter = anything,
) -> set[Node]:
    """`origins`, and those of `among` whose `sources` include one of them."""
    readers: dict[Node, list[Node]] = {}
    for node in among:
        if node not in given and through(node):
            for parent in node.parents:
                readers.setdefault(parent, []).append(node)
    found, waiting = set(), list(origins)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting.extend(readers.get(node, ()))
    return found
