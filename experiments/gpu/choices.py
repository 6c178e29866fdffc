"""Runs simulations as a GPU would, on any device, and with the engine's choices overridden."""

import contextlib
from collections import OrderedDict
from unittest import mock

import jax

from bandit_jax._engine import hardware, programs
from bandit_jax._engine.drivers import lockstep
from bandit_jax._xla import compiling

_SETTINGS = {
    "fewest_fused_runs": (lockstep, "FEWEST_FUSED_RUNS"),
    "fused_rounds": (lockstep, "FUSED_ROUNDS"),
    "command_buffers": (compiling, "COMMAND_BUFFERS"),
    "block_elements": (hardware, "_GPU_ELEMENTS"),
}
LAYOUTS = {"fused": {"fewest_fused_runs": 1}, "arrays": {"fewest_fused_runs": 2**31}}


@contextlib.contextmanager
def as_on_a_gpu(**settings):
    """Programs compiled inside the block are neither taken from outside it nor kept."""
    with contextlib.ExitStack() as stack:
        if (found := hardware.Hardware.present()).is_cpu:
            found = hardware.Hardware.of_gpus(tuple(jax.local_devices()), 2**33)
        stack.enter_context(mock.patch.object(hardware.Hardware, "present", lambda: found))
        stack.enter_context(mock.patch.object(programs, "_cache", OrderedDict()))
        for name, value in settings.items():
            stack.enter_context(mock.patch.object(*_SETTINGS[name], value))
        yield
