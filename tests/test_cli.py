import json
import re
import shlex
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bandit_jax as bj
from bandit_jax.cli import main
from bandit_jax.cli.arguments import make_parser
from bandit_jax.cli.policies import catalogue, choose_policies
from bandit_jax.cli.problems import Problem

MEANS = "--means 0.5,0.4,0.1"
RUN = f"run {MEANS} --plays 2 --discount 0.7 --policy mp-ts --horizon 1e2 --runs 8"


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


def environment(line):
    return Problem(vars(make_parser().parse_args(shlex.split(f"run --policy x {line}"))), {}).at()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bandit_jax", "sweep", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--grid" in done.stdout
    assert imported & {"argparse", "jax", "numpy", "matplotlib"} == {"argparse"}


def test_run_matches_simulate_and_never_replaces_another_result(call, tmp_path):
    status, out, _ = call(RUN)
    env = bj.MultiPlay([0.5, 0.4, 0.1], plays=2, discount=0.7)
    expected = bj.simulate(env, bj.MPTS(), horizon=100, runs=8)
    assert status == 0
    assert repr(expected) in out
    call(RUN)
    call(RUN + " --seed 1")
    files = {path.name for path in (tmp_path / "results").iterdir()}
    assert files == {"run.nc", "run.png", "run-2.nc", "run-2.png"}
    assert bj.load("results/run.nc").data.identical(expected.data)


def test_sweep_then_plot(call, tmp_path):
    line = "sweep --means-between 0.5,0.1 --plays 2 --policy mp-ts --runs 4 --store cells"
    assert call(f"{line} --grid K=1,3 temperature=0.5,1 horizon=1e1,20")[::2] == (0, "")
    table = pd.read_csv("results/sweep.csv")
    assert (table.K.tolist(), table.horizon.tolist()) == ([3] * 4, [10, 20] * 2)
    cell = bj.load("cells").sel(K=3, temperature=0.5, horizon=10).data
    assert json.loads(cell.policy_settings.item())["temperature"] == 0.5
    assert json.loads(cell.environment.item())["means"] == pytest.approx([0.5, 0.3, 0.1])
    assert call("plot cells --kind heatmap --select K=3 -x horizon")[0] == 0
    assert (tmp_path / "cells-heatmap.png").read_bytes().startswith(b"\x89PNG")
    assert call("plot results/sweep.nc --kind spread --select K=3 horizon=2e1 --out a.svg")[0] == 0
    assert re.search("K = 3. horizon = 20", (tmp_path / "a.svg").read_text())
    line = "plot cells --select K=3 --label mp-ts=Ours"
    assert call(f"{line} -x horizon --hue temperature --figsize 5,2 --out b.svg")[::2] == (0, "")
    assert 'width="360pt"' in (tmp_path / "b.svg").read_text()
    assert call(f"{line} --out b.tex")[::2] == (0, "")
    assert "Ours" in (tmp_path / "b.tex").read_text()
    assert "--hue is for pictures" in call(f"{line} --hue horizon --out b.tex")[2]


def test_each_click_model():
    env = environment(f"{MEANS} --plays 3 --discount 0.9,0.5 --arm-discount 1,1,0.5 --scanning")
    assert (env.discount.tolist(), env.arm_discount[2], env.scanning) == ([0.9, 0.5], 0.5, True)
    env = environment(f"{MEANS} --examination 0.6,0.2,1 --plays 2")
    assert env.examination.tolist() == [0.6, 1]
    env = environment(f"{MEANS} --arms 2 --plays 2 --stop 0.5")
    assert (type(env), env.arms, env.stop) == (bj.CascadeClick, 2, 0.5)


def test_other_rewards_changes_and_hidden_examination():
    env = environment("--means=-1,2 --rewards gaussian:0.5")
    assert (env.means[0], type(env.rewards), env.rewards.sigma) == (-1, bj.rewards.Gaussian, 0.5)
    env = environment(
        f"{MEANS} --arms 2 --examination 1,0.5 --hide-examination --change 11:0,1,0 2e1:1,0,0"
    )
    assert env.at.tolist() == [11, 20]
    assert [piece.means.tolist() for piece in env.envs] == [[0.5, 0.4], [0, 1], [1, 0]]
    assert not any(piece.known for piece in env.envs)


def test_late_feedback_and_a_prior_for_each_arm():
    (choice,) = choose_policies(["mp-ts:prior=1,2,3:9,delay=5"]).values()
    policy = choice.build({"batch": 20})
    assert (type(policy), policy.rounds, policy.policy.every) == (bj.Delayed, 5, 20)
    a, b = policy.policy.policy.prior
    assert (a.tolist(), b) == ([1, 2, 3], 9)


def test_a_click_log(tmp_path, capsys):
    rows = ["url;position;clicks;n", "007;0;10;100", "007;1;20;100", "NA;1;40;100", "x;1;2;1"]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    env = environment(
        f"--clicks {shlex.quote(str(tmp_path / 'log.csv'))} --separator ';' --item-column url "
        "--impressions-column n --drop-bad-rows --no-shrink --plays 1"
    )
    assert (env.names, env.examination.tolist()) == (("007", "NA"), [1])
    np.testing.assert_allclose(env.means, [0.2, 0.4], rtol=1e-6)
    assert "bad rows dropped: 1" in capsys.readouterr().out


def test_infinite_arms(call):
    line = "run --prior beta:1,2 --losses binomial:3 --policy cbt --horizon 100 --runs 4"
    assert call(line)[::2] == (0, "")
    env = bj.InfiniteArms(bj.priors.Beta(1, 2), bj.losses.Binomial(3))
    expected = bj.simulate(env, bj.CBT(), horizon=100, runs=4)
    assert bj.load("results/run.nc").data.identical(expected.data)


def test_policy_parameters():
    ((label, choice),) = choose_policies(["bc-mp-ts:prior=1,2,temperature=0.5"]).items()
    policy = choice.build({"temperature": 9})
    assert label == "bc-mp-ts(prior=1,2, temperature=0.5)"
    assert (type(policy), policy.prior, policy.temperature) == (bj.BCMPTS, (1, 2), 0.5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --policy mp-ts", "--means"),
        (f"{RUN} --horizon soon", "--horizon"),
        (f"{RUN} --horizon 1.5", "horizon is 1.5"),
        (f"{RUN} --means 0.5,7", "means[1] is 7"),
        (f"{RUN} --policy ts", "bc-mp-ts"),
        (f"{RUN} --policy mp-ts", "twice"),
        (f"{RUN} --policy imp-ts:heat=1", "temperature"),
        (f"{RUN} --stop 1", "--discount does not go with --stop"),
        (f"{RUN} --losses poisson", "--losses does not go with --means"),
        (f"{RUN} --name a/b", "--name"),
        ("run --prior beta:1 --policy mp-ts", "beta:A,B"),
        ("run --means-between 1,0 --policy mp-ts", "--arms"),
        ("run --clicks absent.csv --policy mp-ts", "absent.csv"),
        (f"sweep {MEANS} --policy mp-ts --grid heat=1,2", "'heat'"),
        (f"sweep {MEANS} --policy mp-ts --plays 2 --grid L=1,2", "not both"),
        (f"sweep {MEANS} --policy mp-ts --grid discount=0.5,2", "in the cell discount=2"),
        (f"{RUN} --prior sine", "exactly one of"),
        ("sweep --policy cbt --grid prior=uniform,flat", "'flat'"),
        (f"sweep {MEANS} --policy cucb --grid prior=uniform", "'prior'"),
        ("run --pool absent.csv --policy cbt --plays 2", "--plays does not go with --pool"),
        (f"{RUN} --policy absent.py:Mine", "absent.py"),
        (f"{RUN} --policy imp-ts:temperature=warm", "temperature is 'warm'"),
        (f"{RUN} --rewards gaussian", "gaussian:SIGMA"),
        (f"{RUN} --rewards gaussian:1", "GaussianTS"),
        (f"{RUN} --change 0.1,0.2,0.3", "ROUND:"),
        (f"{RUN} --change 50:0.1,0.2", "arms"),
        (f"{RUN} --hide-examination", "does not go with --means"),
        ("run --prior sine --policy cbt:delay=3", "'delay=3'"),
        (f"{RUN} --measure speed", "best_set"),
        ("plot absent.nc", "absent.nc"),
    ],
)
def test_an_error_is_one_line(call, line, message):
    status, _, err = call(line)
    assert status
    assert message in err
    assert err.count("\n") == 1


def test_out_is_checked_before_simulating_and_an_interrupt_is_quiet(call, tmp_path, monkeypatch):
    def interrupted(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(bj, "simulate", interrupted)
    (tmp_path / "taken").touch()
    assert "cannot write in the folder taken" in call(f"{RUN} --out taken")[2]
    assert call(RUN) == (130, "", "bandit-jax: interrupted\n")


def test_the_version_needs_no_installed_metadata(call):
    assert call("--version") == (0, f"bandit-jax {bj.__version__}\n", "")


@pytest.mark.parametrize("command", ["", "run", "sweep", "plot", "policies"])
def test_each_help_has_examples_that_parse(call, command):
    examples = call(f"{command} --help")[1].split("examples:\n")[1].replace("\\\n", "")
    for example in map(shlex.split, examples.splitlines()):
        args = make_parser().parse_args(example[1:])
        assert command in ("", args.command)
        if args.command in ("run", "sweep"):
            assert choose_policies(args.policy)
            Problem(vars(args), dict(getattr(args, "grid", ())))


def test_the_list_of_policies(call):
    status, out, _ = call("policies")
    slates, rules = out.split("For --prior")
    assert status == 0
    assert set(re.findall(r"^  (\S+)", out, re.M)) == set(catalogue())
    assert re.search(r"^  mp-ts +prior=1,1  temperature=1", slates, re.M)
    assert "\n  cbt " in rules
    assert "Algorithm 2" in call("policies bc-mp-ts")[1]


OWN = """
import bandit_jax as bj
import jax.numpy as jnp

class Always(bj.Policy):
    pick: int = 0

    def init(self, setting):
        return ()

    def select(self, state, setting, t, key):
        return jnp.array([self.pick], jnp.int32), state

    def update(self, state, setting, t, slate, feedback):
        return state

worst = Always(2)
"""


def test_policies_from_a_file(call, tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    line = f"sweep {MEANS} --horizon 10 --runs 2 --grid pick=0,1"
    assert call(f"{line} --policy mine.py:Always mine.py:Always:pick=1 mine.py:worst")[0] == 0
    regret = bj.load("results/sweep.nc").data.final_regret.mean("run")
    assert regret.policy.values.tolist() == ["always", "always(pick=1)", "worst"]
    np.testing.assert_allclose(regret, [[0, 1], [1, 1], [4, 4]], atol=1e-5)
    assert "no 'Never': it defines Always, worst" in call(f"{line} --policy mine.py:Never")[2]
    (tmp_path / "mine.py").write_text(OWN.replace("Always(2)", "Alwais(2)"))
    assert "mine.py, line 17: NameError" in call(f"{line} --policy mine.py:Always")[2]


def test_run_with_measures_and_a_store(call, tmp_path):
    (tmp_path / "mine.py").write_text("def clock(step):\n    return step.t\n")
    line = f"run {MEANS} --policy oracle --horizon 10 --runs 2 --record-at 4,10 --store cells"
    assert call(f"{line} --measure best-set mine.py:clock")[::2] == (0, "")
    data = bj.load("cells").data.isel(policy=0)
    assert (data.best_set_mean.values.tolist(), data.clock_mean.values.tolist()) == (
        [1, 1],
        [4, 10],
    )
    assert call("plot cells --kind clock")[::2] == (0, "")


def test_a_grid_of_priors(call):
    line = "sweep --losses binomial:3 --policy cbt --horizon 100 --runs 4"
    assert call(f"{line} --grid prior=beta:1,2,beta:1,1.5")[::2] == (0, "")
    data = bj.load("results/sweep.nc").data
    assert data.prior.values.tolist() == ["beta:1,2", "beta:1,1.5"]
    env = bj.InfiniteArms(bj.priors.Beta(1, 2), bj.losses.Binomial(3))
    expected = bj.simulate(env, bj.CBT(), horizon=100, runs=4).data
    np.testing.assert_array_equal(data.final_regret.sel(prior="beta:1,2"), expected.final_regret)


def test_beside_means_the_grid_name_prior_is_the_policys(call):
    assert call(RUN.replace("run", "sweep", 1) + " --grid prior=1:1,1:9")[::2] == (0, "")
    settings = bj.load("results/sweep.nc").sel(prior="1:9").data.policy_settings
    assert json.loads(settings.item())["prior"] == [1, 9]


def test_a_pool_from_a_wide_or_a_long_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wide.csv").write_text("t\ta\tb\n1\t0,5\t2\n2\t1,5\t\n")
    (tmp_path / "long.csv").write_text("server,ms\na,0.5\nb,2\na,1.5\n")
    wide = environment(r"--pool wide.csv --separator '\t' --decimal , --ignore-column t")
    long = environment("--pool long.csv --arm-column server")
    assert wide.digest == long.digest == bj.ArmPool({"a": [0.5, 1.5], "b": [2]}).digest
    assert "3 losses of 2 arms (a, b)" in capsys.readouterr().out


def test_ctrl_c_does_not_wait_for_a_thread_that_cannot_be_stopped(python, tmp_path):
    code = """
import signal, sys, threading, bandit_jax as bj
from bandit_jax.cli import main

def simulate(*_, **__):
    threading.Thread(target=threading.Event().wait).start()
    print("ready", flush=True)
    threading.Event().wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
bj.simulate = simulate
sys.exit(main())
"""
    process = python(code, *RUN.split(), "--out", tmp_path)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "bandit-jax: interrupted\n"
    assert process.returncode == 130
