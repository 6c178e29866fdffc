"""The parts of the fused kernel, against JAX's own results on whatever device is present."""

from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from bandit_jax._xla import staging
from bandit_jax._xla.entries import boxed
from bandit_jax._xla.fusing import Kernel
from bandit_jax._xla.packing import Packed
from bandit_jax._xla.ratios import corrected, with_exact_ratios
from bandit_jax._xla.splitting import on_entries, scalar_work

FUNCTIONS = {
    "elementwise": lambda x, i: jnp.where(x > 0, jnp.exp(x) * i[:, None], jnp.clip(x, -1, 0)),
    "reductions": lambda x, i: (x.sum(0), x.max(), (x > 0).all(1), x.prod(1), i.min()),
    "running": lambda x, i: (jnp.cumsum(x, 1), lax.cummax(x, 0, reverse=True)),
    "places": lambda x, i: (x.argmax(1), i.argmin(), jnp.log(x).argmax(0), jnp.log(x).argmin()),
    "shapes": lambda x, i: (x.T.reshape(2, 6), x[::-1, 1::2], jnp.split(x, 2, 1), *x, jnp.eye(2)),
    "joins": lambda x, i: (jnp.stack([i, i + 1], 1), jnp.hstack([x, x[:, :1]])),
    "reads": lambda x, i: (x[i], x[:, i], x[i, i[::-1]], x[i[0], i[1]], x.T[i[:, None], 1:]),
    "filled reads": lambda x, i: (x.take(i, 1), jnp.take_along_axis(x, i[:, None], 1)),
    "writes": lambda x, i: (x.at[i].add(1), x.at[1, i].max(0), x.at[:, i[0]].set(x[:, 0])),
    "clipped writes": lambda x, i: (x.at[i, i].add(x[0, :3], mode="clip"), x.at[i[0]].mul(2)),
    "windows": lambda x, i: lax.dynamic_update_slice(x, lax.dynamic_slice(x, i[:2], (2, 2)), i[1:]),
    "keys": lambda x, i: jax.random.key_data(jax.random.wrap_key_data(jnp.uint32(i[:2] + 9))),
}


def examples(count=200):
    """Indices repeat, and lie out of range on both sides."""
    rng = np.random.default_rng(0)
    return np.float32(rng.normal(size=(count, 3, 4))), np.int32(rng.integers(-6, 6, (count, 3)))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_split_into_scalars_gives_the_same(name):
    args = examples()
    closed = jax.make_jaxpr(FUNCTIONS[name])(*(x[0] for x in args))
    assert scalar_work(closed) < np.inf

    def split(*arrays):
        given = [boxed(list(jnp.ravel(x)), x.shape) for x in (*closed.consts, *arrays)]
        return [jnp.stack(list(x.flat)).reshape(x.shape) for x in on_entries(closed.jaxpr, given)]

    expected = jax.tree.leaves(jax.jit(jax.vmap(FUNCTIONS[name]))(*args))
    for found, wanted in zip(jax.jit(jax.vmap(split))(*args), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        jnp.sort,
        lambda x: x @ x,
        lambda x: x.at[jnp.int32(x[0])].apply(jnp.sin),
        lambda x: lax.bitcast_convert_type(x, jnp.uint8),
        jax.jit(lambda x: (jax.debug.print("{}", x), x)[1]),
    ],
)
def test_an_operation_with_no_rule_is_found(function):
    assert scalar_work(jax.make_jaxpr(function)(jnp.ones(3))) == np.inf


def step(state, fixed, done):
    return {"sum": state["sum"][::-1] * 2 + fixed + done, "same": state["same"]}


def repeated(wanted):
    state = {"sum": jnp.arange(10).reshape(2, 5), "same": jnp.ones(5, bool)}
    kernel = Kernel.of(step, state, jnp.arange(5))
    found, done = jax.jit(lambda n: kernel.repeat(state, jnp.arange(5), n, 4))(jnp.int32(wanted))
    for count in range(done):
        state = step(state, jnp.arange(5), count)
    jax.tree.map(np.testing.assert_array_equal, found, state)
    return done


@pytest.mark.parametrize(("wanted", "done"), [(-7, 0), (0, 0), (3, 3), (9, 4)])
def test_a_kernel_takes_the_steps_that_are_wanted_and_no_more(wanted, done):
    assert repeated(wanted) == done


def test_a_kernel_is_right_in_whatever_order_its_window_is_combined():
    def as_a_tree(copies, padding, combine, *_):
        rows = [[x[i : i + 1] for x in copies] for i in range(4)]
        blank = [jnp.full_like(x, value) for x, value in zip(rows[0], padding, strict=True)]
        both = jax.vmap(jax.vmap(combine))
        return both(both(both(rows[3], blank), rows[0]), both(both(blank, blank), both(*rows[1:3])))

    unstaged = mock.patch("bandit_jax._xla.fusing.in_stages", lambda f, *args: f(*args))
    with mock.patch.object(lax, "reduce_window", as_a_tree), unstaged:
        assert 0 < repeated(9) < 4


def test_a_function_cut_into_stages_gives_the_same():
    def function(x, n):
        early = x * 3
        for _ in range(7):
            x, n = jnp.where(n % 2 == 0, x * x, x - n), n + (x > 0)
        return [x + early, n, n > 0, early, jnp.float32(2)]

    x, n = np.float32(np.linspace(-1, 1, 8)), np.arange(8, dtype=np.int32)
    with mock.patch.object(staging, "_OPERATIONS", 9):
        found = jax.jit(jax.vmap(lambda *args: staging.in_stages(function, *args)))(x, n)
    for one, other in zip(found, jax.vmap(function)(x, n), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4)


def test_packing_keeps_every_array():
    keys = jax.random.split(jax.random.key(0), 3)
    tree = [np.float32(np.arange(12).reshape(2, 2, 3)), keys, np.ones(3, "f4"), np.eye(3) > 0]
    packed = Packed.of(jax.tree.map(jnp.asarray, tree))
    assert len(jax.tree.leaves(packed)) == 3
    assert all((a == b).all() for a, b in zip(packed.unpacked(), tree, strict=True))


def counts():
    rng = np.random.default_rng(0)
    shows = rng.integers(1, 10**5, 10**5)
    return np.float32(rng.integers(0, shows + 1)), np.float32(shows)


@pytest.mark.parametrize("error", [-2, -1, 0, 1, 2])
def test_a_quotient_that_is_a_little_off_is_corrected(error):
    a, b = (x[counts()[0] > 0] for x in counts())
    off = ((a / b).view(np.int32) + error).view(np.float32)
    # Not compiled as one, since a CPU would then use multiply-adds, which a GPU's program lacks.
    np.testing.assert_array_equal(corrected(off, a, b), a / b)


def test_ratios_are_rounded_as_numpy_rounds_them():
    special = np.float32([0, 1, -1, np.inf, np.nan])
    a, b = (np.append(x, y) for x, y in zip(counts(), np.meshgrid(special, special), strict=True))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(jax.jit(with_exact_ratios(jnp.divide))(a, b), a / b)
    assert jax.grad(with_exact_ratios(jnp.divide), (0, 1))(1.0, 2.0) == (0.5, -0.25)
