import numpy as np
import pandas as pd
import pytest

import bandit_jax as bj

HEADER = "item,position,clicks,impressions\n"
ROWS = "NA,1,400,1000\nNA,2,200,1000\n007,1,100,1000\n007,2,50,1000\n"


@pytest.fixture
def fit_text(tmp_path):
    def fit(text, separator=",", **options):
        (tmp_path / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        table = bj.read_clicks(tmp_path / "log.csv", separator=separator)
        return bj.fit_position_based(table, **options)

    return fit


def generate(means, examination, shows, seed=0):
    rng = np.random.default_rng(seed)
    item, position = np.indices((len(means), len(examination))).reshape(2, -1)
    shows = rng.integers(1, shows, len(item))
    clicks = rng.binomial(shows, np.outer(means, examination).ravel())
    return pd.DataFrame(
        {"item": item, "position": position, "clicks": clicks, "impressions": shows}
    )


def test_known_rates_are_recovered_in_sorted_order():
    means, examination = np.linspace(0.9, 0.05, 30), np.array([0.6, 1.0, 0.3, 0.1])
    fit = bj.fit_position_based(generate(means, examination, 10**6).sample(frac=1, random_state=0))
    assert fit.env.names == tuple(map(str, range(30)))
    np.testing.assert_allclose(fit.env.means, means, atol=0.005)
    np.testing.assert_allclose(fit.examination, examination, atol=0.002)
    assert fit.examination.max() == 1
    assert fit.degrees_of_freedom == 120 - 33
    assert 50 < fit.deviance < 130


@pytest.mark.filterwarnings("ignore:the click rate is fitted at 1")
@pytest.mark.parametrize("seed", range(3))
def test_sparse_counts_agree_with_expectation_maximisation(seed):
    log = generate([1.0, 0.95, 0.6, 0.3, 0.01], [0.9, 0.8, 0.4], 12, seed)
    item, position, clicks, shows = log.to_numpy().T
    theta, kappa = np.full(5, 0.5), np.full(3, 0.5)
    for _ in range(5000):
        a, b = theta[item], kappa[position]
        weight = (shows - clicks) / (1 - a * b + 1e-300)
        theta = np.bincount(item, clicks + weight * a * (1 - b)) / np.bincount(item, shows)
        kappa = np.bincount(position, clicks + weight * b * (1 - a)) / np.bincount(position, shows)
    fit = bj.fit_position_based(log)
    np.testing.assert_allclose(
        np.outer(fit.means, fit.examination), np.outer(theta, kappa), atol=1e-3
    )


def test_a_row_for_each_impression_gives_the_same_fit():
    log = generate([0.7, 0.4, 0.2], [1.0, 0.5], 200)
    rows = log.loc[log.index.repeat(log.impressions)].drop(columns="impressions")
    rows["clicks"] = rows.groupby(level=0).cumcount().to_numpy() < rows.clicks.to_numpy()
    assert bj.fit_position_based(rows).means == pytest.approx(bj.fit_position_based(log).means)


def test_a_rate_of_one_is_reported_and_a_threshold_removes_it(fit_text):
    text = HEADER + ROWS + "rare,2,1,1\n"
    with pytest.warns(UserWarning, match="fitted at 1 for rare"):
        fit = fit_text(text)
    assert (fit.at_one, fit.means[-1]) == (("rare",), 1)
    fit = fit_text(text, min_impressions=2)
    assert (fit.names, fit.dropped_items) == (("007", "NA"), 1)


def test_no_clicks_mean_a_rate_of_zero(fit_text):
    fit = fit_text(HEADER + ROWS + "NA,3,0,50\nz,1,0,50\n")
    assert fit.means == pytest.approx([0.1, 0.4, 0])
    assert fit.examination == pytest.approx([1, 0.5, 0])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (HEADER + ROWS, {}),
        (HEADER + ROWS.replace(",1,", ",0,").replace(",2,", ",1,"), {}),
        ("\ufeff Item ,POSITION,Click,Impression\r\n\r\n" + ROWS + ",,,\n\n", {}),
        (HEADER + ROWS.replace("NA,2", '" NA ", 2.0 '), {}),
        ((HEADER + ROWS).replace(",", ";"), {"separator": ";"}),
        ("u,p,c,n\n" + ROWS, {"item": "u", "position": "p", "clicks": "c", "impressions": "n"}),
        (
            "query," + HEADER + "7,x,1,1,9\n" + "07,".join(["", *ROWS.splitlines(True)]),
            {"query": "07"},
        ),
    ],
)
def test_ways_to_write_one_log(fit_text, text, options):
    fit = fit_text(text, **options)
    assert (fit.names, fit.dropped_rows) == (("007", "NA"), 0)
    assert [*fit.means, *fit.examination] == pytest.approx([0.1, 0.4, 1, 0.5])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,1,5,4", "more clicks than impressions"),
        ("x,1,-1,4", "clicks are empty, negative"),
        ("x,1,1,", "impressions are empty"),
        ("x,1,0.25,4", "not a whole number"),
        ("x,top,1,4", "position"),
        (",1,1,4", "no item"),
    ],
)
def test_a_bad_row_is_named_or_dropped(fit_text, row, cause):
    text = f"{HEADER}{ROWS}\n{row}\n"
    with pytest.raises(ValueError, match=f"{cause}.* in row 7:"):
        fit_text(text)
    fit = fit_text(text, drop_bad_rows=True)
    assert "bad rows dropped: 1" in repr(fit)
    assert fit.means == pytest.approx([0.1, 0.4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROWS + "x,3,5,10\n", r"link positions \[3\] to positions \[1, 2\]"),
        (HEADER + ROWS + "x,3,0,10\nx,1,0,10\n", r"link positions \[3\]"),
        (HEADER + ROWS + "NA,4,5,10\n", "nothing was shown at position 3"),
        (HEADER + ROWS + "NA,3,5,10\n", "2 items cannot fill its 3 positions"),
        (HEADER + ROWS + "x,1,5,1.000\n", "row 6 has '1.000'"),
        (HEADER + "x,1,5,1,000\n" + ROWS, "line 2"),
        (HEADER + "x,1,0,10\n", "no click"),
        (HEADER, "no usable row"),
        ("", "first line"),
        ((HEADER + ROWS).replace(",", ";"), "separator to ';'"),
        ((HEADER + ROWS + "é,1,1,2").encode("cp1252"), "not utf-8"),
        ("item,position,clicks,views\n" + ROWS, "name the impressions column"),
        ("item,position,clicks,clicks\n" + ROWS, "keep one"),
        ("query," + HEADER + "a,x,1,1,9\nb,x,1,1,9\n", r"2 queries \(a, b\)"),
    ],
)
def test_faults_that_dropping_rows_cannot_mend(fit_text, text, message):
    with pytest.raises(ValueError, match=message):
        fit_text(text, drop_bad_rows=True)


def test_a_selection_of_rows_counts_only_its_own_queries():
    log = generate([0.7, 0.4], [1.0, 0.5], 200)
    both = pd.concat([log.assign(query="a"), log.assign(query="b")]).astype({"query": "category"})
    fit = bj.fit_position_based(both[both["query"] == "b"])
    assert fit.means == pytest.approx(bj.fit_position_based(log).means)
