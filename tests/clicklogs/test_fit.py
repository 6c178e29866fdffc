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
        np.outer(fit.plain_means, fit.examination), np.outer(theta, kappa), atol=1e-3
    )


def test_a_row_for_each_impression_gives_the_same_fit():
    log = generate([0.7, 0.4, 0.2], [1.0, 0.5], 200)
    rows = log.loc[log.index.repeat(log.impressions)].drop(columns="impressions")
    rows["clicks"] = rows.groupby(level=0).cumcount().to_numpy() < rows.clicks.to_numpy()
    assert bj.fit_position_based(rows).means == pytest.approx(bj.fit_position_based(log).means)


def test_a_rate_of_one_is_reported_and_a_threshold_removes_it(fit_text):
    text = HEADER + ROWS + "rare,2,1,1\n"
    fit = fit_text(text, shrink=False)
    assert (fit.at_one, fit.means[-1]) == (("rare",), 1)
    assert np.isnan(fit.stderr[-1])
    fit = fit_text(text, min_impressions=2)
    assert (fit.names, fit.dropped_items) == (("007", "NA"), 1)


def test_no_clicks_mean_a_plain_rate_of_zero(fit_text):
    fit = fit_text(HEADER + ROWS + "NA,3,0,50\nz,1,0,50\n")
    assert fit.plain_means == pytest.approx([0.1, 0.4, 0])
    assert fit.examination == pytest.approx([1, 0.5, 0])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (HEADER + ROWS, {}),
        (HEADER + ROWS.replace(",1,", ",0,").replace(",2,", ",1,"), {}),
        ("\ufeff Item ,POSITION,Click,Impression\r\n\r\n" + ROWS + ",,,\n\n", {}),
        (HEADER + ROWS.replace("NA,2", '" NA ", 2.0 '), {}),
        (HEADER + ROWS.replace("NA,2", "\u200bNA\u00a0,2"), {}),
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
    assert [*fit.plain_means, *fit.examination] == pytest.approx([0.1, 0.4, 1, 0.5])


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
    assert fit.plain_means == pytest.approx([0.1, 0.4])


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
        ("item,position,clicks,n\n" + ROWS, "the clicks are totals"),
        ("item,position,clicks,n\n" + ROWS * 2, "the clicks are totals"),
        ("item,position,clicks,Page views\n" + "a,1,1,30\nb,1,0,9\n" * 2, "'Page views' may count"),
        (HEADER + ROWS + "x,1.375,5,10\n", "row 6 has '1.375' .* an average position"),
        (HEADER + ROWS + 'x,"2,5",5,10\n', "an average position"),
        (HEADER.replace("position", "postion") + ROWS, "if you mean 'postion'"),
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


def test_clicks_may_be_true_and_false(fit_text):
    rows = "a,1,True a,1,FALSE a,2,true a,2,False a,2,false a,2,False b,1,False b,2,False"
    fit = fit_text("\n".join(["item,position,click", *rows.split()]))
    assert [*fit.plain_means, *fit.examination] == pytest.approx([0.5, 0, 1, 0.5])


def test_several_clicks_on_one_impression_count_once():
    clicks = [2, 2, 2, 1, 1, 0, 0, 0, 0, 0] + [1] * 4 + [0] * 6
    log = pd.DataFrame({"item": np.repeat(["a", "b"], 10), "position": 1, "clicks": clicks})
    fit = bj.fit_position_based(log)
    assert fit.plain_means == pytest.approx([0.5, 0.4])
    assert fit.repeated_clicks == 3
    assert "several clicks, counted as one: 3" in repr(fit)


@pytest.mark.parametrize(
    "rows",
    [
        "a,1,3000,10000 a,2,1500,10000 b,1,2000,10000 c,1,1,2",
        # One item that nearly everyone clicks, among many that nobody does, makes a wide prior.
        "a,1,700,1000 c,1,2,2 " + " ".join(f"x{i},1,{i % 2},1000" for i in range(20)),
    ],
)
def test_an_item_shown_twice_does_not_lead(fit_text, rows):
    fit = fit_text(HEADER + "\n".join(rows.split()))
    assert fit.names[fit.env.best_slate()[0]] == "a"
    assert fit.items.plain_mean.idxmax() == "c"


def test_large_counts_are_hardly_shrunk():
    fit = bj.fit_position_based(generate(np.linspace(0.9, 0.05, 12), [1.0, 0.4], 10**7))
    np.testing.assert_allclose(fit.means, fit.plain_means, atol=1e-5)
    np.testing.assert_allclose(fit.stderr, fit.plain_stderr, rtol=1e-3)


def test_a_sparse_log_gets_rates_nearer_the_truth_and_reports_its_precision():
    truth = np.random.default_rng(1).beta(3, 150, 80)
    log = generate(truth, [1.0, 0.6], 30)
    fit = bj.fit_position_based(log)
    assert (fit.plain_means == 0).sum() > 40
    assert fit.means.min() > 0
    assert fit.means.std() > truth.std() / 10  # the items are not made equal
    assert np.mean((fit.means - truth) ** 2) < np.mean((fit.plain_means - truth) ** 2) / 3
    assert f"{log.clicks.sum()} clicks in" in repr(fit)
    assert f"{fit.stderr[fit.means.argmax()]:.3g}" in repr(fit)


def test_the_prior_and_the_errors_of_many_items_are_calibrated():
    truth = np.random.default_rng(1).beta(4, 28, 4000)
    fit = bj.fit_position_based(generate(truth, [1.0, 0.5, 0.3], 80))
    assert fit.prior == pytest.approx((4, 28), rel=0.2)
    assert np.mean((fit.means - truth) ** 2) == pytest.approx(np.mean(fit.stderr**2), rel=0.12)


def test_plain_errors_invert_the_joint_information():
    log = generate([0.7, 0.4, 0.2, 0.1], [0.5, 1.0, 0.3], 2000)
    log = log.drop(index=[1, 4, 9])  # so that two items are known only through other positions
    fit = bj.fit_position_based(log)
    theta, kappa = fit.plain_means[log["item"]], fit.examination[log.position]
    slopes = np.c_[
        np.eye(4)[log["item"]] * kappa[:, None], np.eye(3)[log.position] * theta[:, None]
    ]
    slopes, rates = np.delete(slopes, 5, axis=1), theta * kappa
    information = slopes.T * (log.impressions.to_numpy() / (rates * (1 - rates))) @ slopes
    expected = np.insert(np.sqrt(np.linalg.inv(information).diagonal()), 5, 0)
    np.testing.assert_allclose([*fit.plain_stderr, *fit.examination_stderr], expected, rtol=1e-6)


def test_names_that_look_alike_are_one_item_or_are_reported(fit_text):
    names = ["café noir", "café\u00a0noir", "cafe\u0301  noir", "Café noir"]
    fit = fit_text(HEADER + "".join(f"{name},1,1,4\n" for name in names))
    assert fit.items.impressions.to_dict() == {"Café noir": 4, "café noir": 12}
    assert "differ only in case: Café noir, café noir" in repr(fit)


def test_an_item_never_shown_is_counted_as_dropped(fit_text):
    fit = fit_text(HEADER + ROWS + "z,1,0,0\n")
    assert (fit.names, fit.dropped_items) == (("007", "NA"), 1)


def test_the_nearest_of_many_columns_is_suggested():
    names = [*(f"feature_{i}" for i in range(87)), "item_id", "position", "click"]
    with pytest.raises(ValueError, match="if you mean 'item_id'") as error:
        bj.fit_position_based(pd.DataFrame([[1] * 90], columns=names))
    assert "feature" not in str(error.value)
