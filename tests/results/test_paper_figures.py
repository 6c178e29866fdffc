"""What an author needs of a figure: their own words and styles, in a paper's width."""

import io
import itertools
import pickle

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
from matplotlib.backends.backend_pdf import PdfPages

GRID = {"discount": [0.5, 0.7, 0.9], "exploration": [0.125], "temperature": [2.5]}


def typed_text(figure):
    """What an SVG shows in one piece. Mathematics is set sign by sign."""
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return [part.rpartition(">")[2] for part in svg.getvalue().split("</text>")]


def test_names_stay_text_and_the_authors_labels_are_mathematics(make):
    result = make(["$a$", "b"], {"kind": ["$x^$"], "K": [1, 2]})
    axes = result.sel(kind="$x^$").plot(
        "curve", K=1, labels={"b": r"$\beta$", "K": "arms", "regret": "R(t)", "bound": "LB"}
    )
    texts = typed_text(axes.figure)
    assert {"$a$", "kind = $x^$, arms = 1", "R(t)", "LB"} <= set(texts)
    assert axes.get_legend().get_texts()[1].get_text() == r"$\beta$"
    assert r"$\beta$" not in texts


def test_the_authors_own_title_and_ticks_render_afterwards(make):
    ax = make(grid={"K": ["$x^$"]}).plot("pulls", ax=plt.subplots()[1], K="$x^$")
    ax.set_title(r"$\gamma$")
    ax.set_xticks([0], [r"$\mu$"])
    assert not any("$" in text for text in typed_text(ax.figure))


def test_styles_change_the_line_its_band_and_the_legend(make):
    styles = {"mp-ts": {"c": "red", "lw": 4}, "bc-mp-ts": "k:o", "bound": "grey", "absent": "-"}
    ax = make().plot(styles=styles)
    for one, other, bound in (ax.lines, ax.get_legend().legend_handles):
        assert (one.get_color(), one.get_linewidth()) == ("red", 4)
        assert (other.get_color(), other.get_linestyle(), other.get_marker()) == ("k", ":", "o")
        assert bound.get_color() == "grey"
    assert ax.collections[0].get_facecolor()[0, :3].tolist() == [1, 0, 0]


def test_rcparams_are_respected_and_left_alone(make):
    mine = {"figure.figsize": (5, 3), "lines.linewidth": 0.7, "legend.fontsize": 6}
    mine |= {"axes.titlesize": 7, "axes.prop_cycle": mpl.cycler(color=["red", "blue"])}
    with mpl.rc_context(mine):
        before = mpl.rcParams.copy()
        ax = make(grid=GRID).plot("curve")[0]
        ax.figure.savefig(io.BytesIO(), format="pdf")
        assert mpl.rcParams == before
    assert ax.figure.get_size_inches().tolist() == [5, 3]
    assert [(x.get_color(), x.get_linewidth()) for x in ax.lines[:2]] == [
        ("red", 0.7),
        ("blue", 0.7),
    ]
    assert (ax.title.get_size(), ax.figure.legends[0].get_texts()[0].get_size()) == (7, 6)


@pytest.mark.parametrize("how", ["ours", "theirs", "constrained", "tight_layout", "one by one"])
def test_three_panels_fit_a_papers_width(make, how):
    result = make(["mp-ts", "bc-mp-ts", "kl-ucb", "cucb"], GRID).sel(exploration=0.125)
    if how == "ours":
        axes = result.plot("curve", figsize=(5.5, 2.6))
    else:
        layout = how if how == "constrained" else None
        axes = plt.subplots(1, 3, figsize=(5.5, 2.6), layout=layout)[1]
        for ax, value in zip(axes, GRID["discount"], strict=True) if how == "one by one" else []:
            result.plot("curve", ax=ax, discount=value)
        if how != "one by one":
            result.plot("curve", ax=axes)
    figure = axes[0].figure
    if how == "tight_layout":
        figure.tight_layout()
    figure.draw_without_rendering()
    (legend,) = figure.legends
    assert len(legend.get_texts()) == 5
    assert not any(ax.get_legend() for ax in axes)
    boxes = [legend.get_window_extent(), *(ax.title.get_window_extent() for ax in axes)]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert all(boxes[0].y1 < ax.get_tightbbox().y0 for ax in axes)
    assert figure.get_size_inches().tolist() == [5.5, 2.6]


@pytest.mark.parametrize("size", [(6, 4), (2.2, 2.2)])
def test_without_the_bound_the_axis_fits_the_curves(make, size):
    ax = make().plot(ax=plt.subplots(figsize=size)[1], bound=False, band=None)
    assert 60 < ax.get_ylim()[1] < 65


def test_shared_axes_show_every_panels_curves(make):
    result = make(grid=GRID)
    result.data.bound[:] = 1e6
    axes = result.sel(discount=[0.9, 0.5]).plot("curve", sharey=True)
    assert 260 < axes[0].get_ylim()[1] < 1000


@pytest.mark.parametrize("given", [False, True])
def test_no_type_3_font_is_embedded(make, given):
    ax = make().plot(ax=plt.figure().subfigures(1, 2)[0].subplots() if given else None)
    ax.set_title(r"$\gamma$")
    for save in (plt.savefig, pickle.loads(pickle.dumps(plt.gcf())).savefig):
        save(pdf := io.BytesIO(), format="pdf")
        assert b"/Type3" not in pdf.getvalue()
        assert b"/FontFile2" in pdf.getvalue()


def test_a_pdf_of_many_pages_has_one_type_of_font(make):
    """Its fonts are written when it closes, by the author's own setting."""

    def pages(save):
        with (
            mpl.rc_context({"pdf.compression": 0}),
            PdfPages(pdf := io.BytesIO(), metadata={"CreationDate": None}) as book,
        ):
            save(book, format="pdf")
        return pdf.getvalue()

    figure = make().plot(legend=False, ax=plt.subplots()[1]).figure
    assert pages(figure.savefig) == pages(lambda *a, **k: type(figure).savefig(figure, *a, **k))


def test_axes_that_the_author_placed_stay_there(make):
    figure = plt.figure()
    axes = [figure.add_axes((left, 0.3, 0.2, 0.5)) for left in (0.1, 0.4, 0.7)]
    make(grid=GRID).plot("curve", ax=axes)
    assert axes[1].get_position().bounds == pytest.approx((0.4, 0.3, 0.2, 0.5))


def test_the_legend_goes_on_top_if_the_author_has_a_label_below(make):
    figure, axes = plt.subplots(1, 3, figsize=(6.5, 2.6), layout="constrained")
    figure.supxlabel("time")
    make(grid=GRID).plot("curve", ax=axes)
    figure.draw_without_rendering()
    assert figure.get_supxlabel() == "time"
    assert all(figure.legends[0].get_window_extent().y0 > ax.get_tightbbox().y1 for ax in axes)
