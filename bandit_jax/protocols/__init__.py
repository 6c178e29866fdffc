"""What users implement, and what their code is shown."""

from bandit_jax._support.checks import (
    NON_NEGATIVE,
    PROBABILITY,
    Limits,
    Range,
    parameter,
    whole_field,
)
from bandit_jax.protocols.discounts import ByPosition, ByTable
from bandit_jax.protocols.environment import Environment, Positions, Response, Truth
from bandit_jax.protocols.feedback import Feedback, RealFeedback
from bandit_jax.protocols.policy import Policy, Round, RoundKey, Setting, Slate, label_of
from bandit_jax.protocols.roles import Roles
from bandit_jax.protocols.steps import Step

__all__ = [
    "NON_NEGATIVE",
    "PROBABILITY",
    "ByPosition",
    "ByTable",
    "Environment",
    "Feedback",
    "Limits",
    "Policy",
    "Positions",
    "Range",
    "RealFeedback",
    "Response",
    "Roles",
    "Round",
    "RoundKey",
    "Setting",
    "Slate",
    "Step",
    "Truth",
    "label_of",
    "parameter",
    "whole_field",
]
