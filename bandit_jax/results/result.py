"""What `simulate` and `sweep` return."""

import html
import os
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bandit_jax.results.netcdf import write_dataset
from bandit_jax.results.statistics import interval, standard_error

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.axes import Axes


class Comparison(NamedTuple):
    """The mean of first less second, run by run. After a sweep, each field is a DataArray."""

    difference: Any
    stderr: Any
    low: Any
    high: Any


class Result:
    """Regret by policy, round and cell. `data` is an `xarray.Dataset`; see docs/results.md."""

    def __init__(self, data: "xarray.Dataset") -> None:
        self.data = data

    @property
    def grid(self) -> list[str]:
        """The names of a sweep's dimensions."""
        return [str(name) for name in self.data.final_bound.dims]

    @property
    def bound_labels(self) -> "xarray.DataArray":
        """Each cell's bound as "name, status", or "" if it has none."""
        name, status = (self.data[part].astype(object) for part in ("bound_name", "bound_status"))
        return (name + ", " + status).where(name != "", "")

    def sel(self, **coordinates: Any) -> "Result":
        """Part of the result, by grid value or `policy`."""
        for name, wanted in coordinates.items():
            if isinstance(wanted, tuple | range | np.ndarray):
                wanted = coordinates[name] = np.asarray(wanted).tolist()
            if name not in ("policy", *self.grid):
                raise ValueError(f"{name!r} is not one of {['policy', *self.grid]}")
            present = self.data[name].values.tolist()
            for value in wanted if isinstance(wanted, list) else [wanted]:
                if value not in present:
                    raise ValueError(f"{name} is {value!r}, but must be one of {present}")
        if isinstance(coordinates.get("policy"), str):
            coordinates["policy"] = [coordinates["policy"]]
        return Result(self.data.sel(coordinates))

    def _mean_and_interval(self, samples: "xarray.DataArray", level: float) -> tuple[Any, ...]:
        mean = samples.mean("run", skipna=False)
        stderr = mean.copy(data=standard_error(samples.transpose(..., "run").values))
        return mean, stderr, *interval(mean, stderr, samples.sizes["run"], level)

    def final(self, level: float = 0.95) -> "xarray.Dataset":
        """`summary`'s numbers, as arrays over the policies and the grid."""
        import xarray

        names = ("regret", "stderr", "low", "high")
        columns = dict(
            zip(names, self._mean_and_interval(self.data.final_regret, level), strict=True)
        )
        bound = self.data.final_bound
        columns |= {"bound": bound, "ratio_to_bound": columns["regret"] / bound.where(bound > 0)}
        return xarray.Dataset(columns)

    def summary(self, level: float = 0.95) -> "pandas.DataFrame":
        """A row for each policy and cell: final regret, its interval, its ratio to the bound."""
        final = self.final(level).assign(bound_name=self.bound_labels)
        table = final.reset_coords(drop=True).to_dataframe(["policy", *self.grid])
        return table.dropna(subset="regret")

    def compare(self, first: str, second: str, level: float = 0.95) -> Comparison:
        """The paired difference in final regret: negative if `first` is better."""
        one, other = (
            self.sel(policy=p).data.final_regret[0].drop_vars("policy") for p in (first, second)
        )
        fields = self._mean_and_interval(one - other, level)
        return Comparison(*(field if self.grid else float(field) for field in fields))

    def to_dataframe(self, table: str = "regret") -> "pandas.DataFrame":
        """A tidy table: "regret" by round, "final" by cell, "runs" by run, or "pulls" by arm."""
        from bandit_jax.results.tables import tidy

        return tidy(self, table)

    def to_csv(self, path: str | os.PathLike[str], table: str = "regret") -> None:
        """Write `to_dataframe(table)`. Text that a spreadsheet would run gets a leading `'`."""
        from bandit_jax.results.tables import write_csv

        write_csv(self.to_dataframe(table), path)

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any) -> Any:
        """Draw the result, and return the axes; see docs/results.md for the `options`.

        `kind` is "curve" (regret by round; the default for one cell), "final" (regret against the
        grid name `x`; the default for a sweep), "heatmap", "ratio" (regret over the bound),
        "spread" (of final regret) or "pulls". Grid names that are left over become panels, unless
        a keyword such as `L=3` fixes them.
        """
        from bandit_jax.results.figures import draw

        return draw(self, kind, ax, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NetCDF file, which `load` or xarray reads."""
        write_dataset(self.data, path)

    def _title(self) -> str:
        sizes = [f"{self.data.sizes[name]} {name}" for name in self.grid]
        if "horizon" in self.data.attrs:
            sizes.append(f"{self.data.attrs['horizon']:,} rounds")
        sizes.append(f"{self.data.sizes['run']:,} runs")
        return f"Result: {', '.join(sizes)}"

    def __repr__(self) -> str:
        table = self.summary().to_string(max_rows=40, float_format="{:.5g}".format)
        return f"{self._title()}\n{table}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(max_rows=40, float_format="{:.5g}".format)
        classes = "tex2jax_ignore mathjax_ignore"  # a `$` in a label is text
        return f'<div class="{classes}"><p>{html.escape(self._title())}</p>{table}</div>'
