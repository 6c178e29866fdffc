import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

from bandit_jax.results.latex import mean_and_error

AWKWARD = ["a_b & 5% #1 {x} $y$", r"\relax ~ ^ <|> --", "[1] *γ é\n\nz"]


def rows(table):
    body = table.partition("\\midrule\n")[2].partition("\\bottomrule")[0]
    return [row.removesuffix(r" \\").split(" & ") for row in body.splitlines()]


@pytest.mark.parametrize(
    ("mean", "error", "text"),
    [
        (131.2345, 1.234, r"131.2 \pm 1.2"),
        (131.2345, 0.0996, r"131.23 \pm 0.10"),
        (123456.7, 1234.0, r"123500 \pm 1200"),
        (-0.001, 0.52, r"0.00 \pm 0.52"),
        (0.00123456, 0.000021, r"0.001235 \pm 0.000021"),
        (12.34567, np.nan, "12.35"),
        (120000.0, 1e-12, "120000"),
        (0.0, 0.0, "0"),
    ],
)
def test_digits_follow_the_error(mean, error, text):
    assert mean_and_error(mean, error) == text


def test_one_cell_has_a_row_for_each_policy(make, tmp_path):
    table = make().to_latex(tmp_path / "table.tex")
    assert rows(table) == [["mp-ts", r"$\mathbf{30.0 \pm 7.1}$"], ["bc-mp-ts", r"$60 \pm 14$"]]
    assert (tmp_path / "table.tex").read_text() == table
    half = stats.t.ppf(0.95, 4) * stats.sem(np.arange(5))
    assert rows(make().to_latex(level=0.9, round=1, bold=None))[0][1] == rf"$3.0 \pm {half:.1f}$"


def test_each_cells_best_policy_is_bold_in_either_layout(make):
    result = make(grid={"K": [5, 3, 2]}, empty=[(2,)])
    result.data.final_regret[1, 1] = 7.0
    assert rows(result.to_latex()) == [
        ["5", r"$\mathbf{30.0 \pm 7.1}$", r"$60 \pm 14$"],
        ["3", r"$130.0 \pm 7.1$", r"$\mathbf{7}$"],
    ]
    assert rows(result.to_latex(columns="K"))[1] == [
        "bc-mp-ts",
        r"$60 \pm 14$",
        r"$\mathbf{7}$",
        "--",
    ]
    with pytest.raises(ValueError, match="columns is 'L'"):
        result.to_latex(columns="L")


def test_a_measure_is_bold_only_when_its_direction_is_given(make):
    result = make(measures=["right"])
    assert "mathbf" not in result.to_latex(measure="right", round=1)
    assert "mathbf" in rows(result.to_latex(measure="right", round=1, bold="highest"))[1][1]


def test_a_tuned_table_shows_the_choice_and_the_authors_words(make):
    table = make(grid={"c": [0.5, 1]}).best("c").to_latex(labels={"c": "$c_0$", "mp-ts": r"\ts"})
    assert r"policy & regret ($c_0$) \\" in table
    assert rows(table)[0] == [r"\ts", r"$\mathbf{40.0 \pm 5.8}$ (0.5)"]


def test_labels_are_escaped(make):
    first, second, third = (row[0] for row in rows(make(AWKWARD).to_latex()))
    assert first == r"a\_b \& 5\% \#1 \{x\} \$y\$"
    assert second.startswith(r"\textbackslash{}relax \textasciitilde{}")
    assert third == r"{[}1{]} {*}$\gamma$ é z"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_the_tables(make, tmp_path):
    result = make(AWKWARD, {"my_kind": AWKWARD, "c": [0.5, 1]}, measures=["pulls"])
    tables = [result.to_latex(), result.best("c").to_latex(columns="my_kind")]
    tables += [result.to_latex(measure="pulls", columns="arm"), make(AWKWARD).to_latex()]
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([start, *tables, r"\end{document}"]))
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True)
