"""What users implement, and what their code is shown."""

from bandit_jax._support.checks import NON_NEGATIVE, PROBABILITY, Range, parameter
from bandit_jax.protocols.discounts import ByPosition, ByTable
from bandit_jax.protocols.environment import Environment, Positions, Response, Truth
from bandit_jax.protocols.policy import Feedback, Policy, Round, RoundKey, Setting, Slate
from bandit_jax.protocols.steps import Step

__all__ = [
    "NON_NEGATIVE",
    "PROBABILITY",
    "ByPosition",
    "ByTable",
    "Environment",
    "Feedback",
    "Policy",
    "Positions",
    "Range",
    "Response",
    "Round",
    "RoundKey",
    "Setting",
    "Slate",
    "Step",
    "Truth",
    "parameter",
]
