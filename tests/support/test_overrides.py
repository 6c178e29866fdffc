import functools

from bandit_jax._support.checks import Checked, parameter
from bandit_jax._support.overrides import holds, overrides


class Declaring(Checked):
    quick = True
    rate: float = parameter(1.0)

    def slow(self):
        return self.helper()

    def helper(self):
        return 1


class Renamed(Declaring):
    label = "renamed"

    def added(self):
        return 2


class Overriding(Declaring):
    def helper(self):
        return 2


class Redeclaring(Overriding):
    quick = True


class Mixin:
    def slow(self):
        return 3


class Mixed(Mixin, Declaring):
    pass


class Widened(Declaring):
    rate: float = parameter(2.0)


def test_a_shortcut_holds_until_what_it_relies_on_is_overridden():
    assert all(holds(cls(), "quick") for cls in (Declaring, Renamed, Redeclaring))
    assert [overrides(cls(), "quick") for cls in (Overriding, Mixed, Widened)] == [
        ["helper"],
        ["slow"],
        ["rate"],
    ]
    assert holds(Overriding(), "quick", "slow")
    assert not holds(Declaring(), "absent")


def test_a_patch_is_an_override_even_above_the_declaration(monkeypatch):
    monkeypatch.setattr(Declaring, "slow", functools.wraps(Declaring.slow)(lambda self: 4))
    assert overrides(Declaring(), "quick") == overrides(Redeclaring(), "quick") == ["slow"]
    monkeypatch.undo()
    assert holds(Declaring(), "quick")
