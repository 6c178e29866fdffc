"""Why a run's result cannot be trusted. A compiled program cannot raise, so it returns these."""


class Fault:
    NONE, OUT_OF_RANGE, INVALID_SLATE, INVALID_GAP, INVALID_LOSS, OVERFLOW, INVALID_LEAP = range(7)


EXPLANATIONS = {
    Fault.OUT_OF_RANGE: "met a parameter, mean or discount outside its range",
    Fault.INVALID_SLATE: (
        "returned an invalid slate: an arm repeated or out of range, or a NaN score"
    ),
    Fault.INVALID_GAP: "met an environment whose gap was NaN or infinite",
    Fault.INVALID_LOSS: (
        "met a negative or NaN loss, mean or score, or a mean that its losses cannot have: shift "
        "the losses so that they are 0 or more, and use Poisson or Gamma for means above 1"
    ),
    Fault.OVERFLOW: "needed to remember more arms than fit in memory",
    Fault.INVALID_LEAP: (
        "met an acceptance ratio above 1 while skipping quiet rounds. That is a bug in "
        "bandit_jax: please report it, and meanwhile give the environment skip=False"
    ),
}
