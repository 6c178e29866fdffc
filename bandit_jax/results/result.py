"""What `simulate` and `sweep` return."""

from __future__ import annotations

import html
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from bandit_jax._support.files import replacing
from bandit_jax.results import selection, tables
from bandit_jax.results.best import choose_best
from bandit_jax.results.estimates import paired_difference, summary_columns
from bandit_jax.results.latex import latex_table
from bandit_jax.results.netcdf import write_dataset

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.axes import Axes


class Comparison(NamedTuple):
    """The first less the second, run by run. Over a grid, each field is a DataArray.

    Attributes:
        difference: The mean of the differences.
        stderr: Its standard error.
        low: The lower end of Student's interval for it.
        high: The upper end.
    """

    difference: Any
    stderr: Any
    low: Any
    high: Any

    def to_dataframe(self) -> pandas.DataFrame:
        """The four fields as columns, with a row for each cell."""
        import pandas
        import xarray

        if not isinstance(self.difference, xarray.DataArray):
            return pandas.DataFrame([self])
        columns = xarray.Dataset(self._asdict()).reset_coords(drop=True)
        return columns.to_dataframe(self.difference.dims)

    def __repr__(self) -> str:
        import xarray

        if isinstance(self.difference, xarray.DataArray):
            return self.to_dataframe().to_string(max_rows=40, float_format="{:.5g}".format)
        return f"Comparison({', '.join(f'{k}={v:.5g}' for k, v in self._asdict().items())})"


class Result:
    """Regret and measures by policy, round and cell. A cell is one point of a sweep's grid.

    Args:
        data: An `xarray.Dataset` with every number and setting. It stays available as `data`.
    """

    def __init__(self, data: xarray.Dataset) -> None:
        self.data = data

    @property
    def grid(self) -> list[str]:
        """The names of a sweep's dimensions."""
        return selection.grid_names(self.data)

    @property
    def measures(self) -> list[str]:
        """The names of the measures that were recorded."""
        return selection.measure_names(self.data)

    def sel(self, **coordinates: Any) -> "Result":
        """Part of the result.

        Args:
            **coordinates: A value for `policy` or for a grid name. A list of values keeps the
                name as a dimension.
        """
        return Result(selection.select(self.data, coordinates))

    def best(self, name: str, *more: str) -> "Result":
        """For each policy and cell, the value of a grid name with the least final regret.

        The first half of the runs chooses the value, and the result holds the second half, so a
        lucky value is not flattered. The chosen values are in `data[name]` and in the tables.
        Curves and measures remain only if the runs were kept, with `keep_runs=True`.

        Args:
            name: The grid name to tune.
            *more: Further grid names, to tune together with it.
        """
        return Result(choose_best(self.data, [name, *more]))

    def final(
        self, level: float = 0.95, *, round: int | None = None, measure: str | None = None
    ) -> xarray.Dataset:
        """`summary`'s numbers, as arrays over the policies and the grid.

        Args:
            level: The confidence level of the interval.
            round: A recorded round, in place of the horizon.
            measure: A measure's name, in place of regret.
        """
        return summary_columns(self.data, level, round, measure)

    def summary(
        self, level: float = 0.95, *, round: int | None = None, measure: str | None = None
    ) -> pandas.DataFrame:
        """A row for each policy and cell: mean regret, its interval and its ratio to the bound.

        Args:
            level: The confidence level of the interval.
            round: A recorded round. The default is the horizon for regret, and the last recorded
                round for a measure.
            measure: A measure's name, in place of regret.
        """
        return tables.summary(self.data, level, round, measure)

    def compare(
        self,
        first: str | Mapping[str, Any],
        second: str | Mapping[str, Any],
        level: float = 0.95,
        *,
        round: int | None = None,
        measure: str | None = None,
    ) -> Comparison:
        """The difference in regret, paired run by run. It is negative if `first` is better.

        Args:
            first: A policy's label, or a dict that picks a cell, such as
                `{"policy": "cucb", "exploration": 0.5}`. Names left out stay as dimensions.
            second: The same, for what is subtracted.
            level: The confidence level of the interval.
            round: A recorded round, in place of the horizon. Pairing there needs `keep_runs=True`.
            measure: A measure's name, in place of regret. This also needs `keep_runs=True`.
        """
        fields = paired_difference(self.data, (first, second), level, round, measure)
        return Comparison(*(field if field.ndim else float(field) for field in fields))

    def to_dataframe(self, table: str = "regret") -> pandas.DataFrame:
        """A tidy table, with a column for each dimension.

        Args:
            table: "regret" by round, "final" by cell, "runs" by run, "pulls" by arm, or a
                measure's name, for that measure by round.
        """
        return tables.tidy(self.data, table)

    def to_csv(self, path: str | os.PathLike[str], table: str = "regret") -> None:
        """Write a tidy table. Text that a spreadsheet would run gets a leading `'`.

        Args:
            path: The file. An ending such as `.gz` or `.zip` compresses it.
            table: As in `to_dataframe`.
        """
        tables.write_csv(self.to_dataframe(table), path)

    def to_latex(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        level: float | None = None,
        round: int | None = None,
        measure: str | None = None,
        columns: str | None = None,
        labels: Mapping[Any, str] | None = None,
        bold: str | None = "auto",
    ) -> str:
        """A booktabs `tabular` of mean ± standard error, with each cell's best policy in bold.

        Args:
            path: A file to write the table to. It is returned in any case.
            level: A confidence level, to show half the interval's width after ± instead.
            round: A recorded round, as in `summary`.
            measure: A measure's name, in place of regret.
            columns: The name whose values are the columns. The default is "policy" in a sweep.
            labels: Your own LaTeX for a policy, a grid name, a grid value or "regret". All other
                text is escaped.
            bold: "lowest", "highest" or None. "auto" is the lowest regret, and none of a measure.
        """
        text = latex_table(self.data, level, round, measure, columns, labels, bold)
        if path is not None:
            with replacing(path) as temporary:
                temporary.write_text(text, encoding="utf-8")
        return text

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any) -> Any:
        """Draw the result, and return the axes, or a flat array of them for several panels.

        Args:
            kind: "curve" (by round; the default for one cell), "final" (against a grid name; the
                default for a sweep), "heatmap", "ratio" (regret over the bound), "spread" (the
                distribution over runs), "pulls", or a measure's name.
            ax: Axes to draw on, one for each panel.
            **options: `x` and `y` name the axes, and `hue` the dimension that gets a line for each
                value. The other dimensions become panels, unless a keyword such as `L=3` or
                `policy="mp-ts"` fixes them. `measure` and `round` are as in `summary`. `band` is
                "mean", "quantiles" or None, and `level` is its confidence level. `labels` and
                `styles` are dicts with your own text and line styles. `bound`, `legend`, `logx`,
                `logy` and `sharey` are switches, and `figsize` is the figure's size in inches.
        """
        from bandit_jax.results.figures import draw

        return draw(self.data, kind, ax, options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NetCDF file, which `load` or xarray reads.

        Args:
            path: The file. An earlier one is replaced only once the new one is whole.
        """
        write_dataset(self.data, path)

    def _title(self) -> str:
        sizes = [f"{self.data.sizes[name]} {name}" for name in self.grid]
        if "horizon" in self.data.attrs:
            sizes.append(f"{self.data.attrs['horizon']:,} rounds")
        sizes.append(f"{self.data.sizes['run']:,} runs")
        measures = f"; measures: {', '.join(self.measures)}" if self.measures else ""
        return f"Result: {', '.join(sizes)}{measures}"

    def __repr__(self) -> str:
        table = self.summary().to_string(max_rows=40, float_format="{:.5g}".format)
        return f"{self._title()}\n{table}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(max_rows=40, float_format="{:.5g}".format)
        classes = "tex2jax_ignore mathjax_ignore"  # a `$` in a label is text
        return f'<div class="{classes}"><p>{html.escape(self._title())}</p>{table}</div>'
