"""The words in a table or a figure: names as they were typed, unless the author has others."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from bandit_jax.results.selection import measure_names

if TYPE_CHECKING:
    from xarray import Dataset

_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu µmu νnu ξxi "
    "πpi ρrho σsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi "
    "ΣSigma ΦPhi ΨPsi ΩOmega ≤leq ≥geq ∞infty √surd"
)
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # these would continue the `\\` that ends a row
    | {entry[0]: f"$\\{entry[1:]}$" for entry in _GREEK.split()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX).replace("--", "-{}-{}")


def value_text(value: Any) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def check_keys(option: str, given: Any, data: Dataset) -> Mapping[Any, Any]:
    """One dict may serve all of a paper's figures, so only some of its keys need be in `data`."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise TypeError(f"{option} is {given!r}, but must be a dict, with keys such as a policy")
    known: set[Any] = {"regret", "bound", *measure_names(data), *data.bound_name.values.flat}
    for name in set(data.coords) - {"run", "quantile"}:
        values = [] if name == "round" else data[name].values.ravel().tolist()
        known |= {name, *values, *((name, value) for value in values)}
    if given and known.isdisjoint(given):
        raise ValueError(
            f"{option} has the keys {list(given)}, but none is a grid name, a grid value "
            f"or one of the policies {data.policy.values.tolist()}"
        )
    return given


def look_up(given: Mapping[Any, Any], name: str, value: Any, default: Any) -> Any:
    """The author's entry for a value of the dimension `name`."""
    return given.get((name, value), given.get(value, default))


class Wording:
    """The author's `labels` stand as they are, markup included. All other text is escaped."""

    def __init__(self, labels: Mapping[Any, Any], escape: Callable[[str], str]) -> None:
        self.labels, self.escape = labels, escape

    def name(self, name: str, default: str | None = None) -> str:
        return str(self.labels.get(name, self.escape(name if default is None else default)))

    def value(self, name: str, value: Any) -> str:
        return str(look_up(self.labels, name, value, self.escape(value_text(value))))

    def setting(self, name: str, value: Any) -> str:
        """A value with its name, as in "L = 3", unless the value speaks for itself."""
        if name == "policy" or (name, value) in self.labels:
            return self.value(name, value)
        return f"{self.name(name)} = {self.value(name, value)}"
