"""The ways in which hellsym declines to answer.

Every message quotes the offending term and says what to do next.
"""


class HellsymError(Exception):
    """The base of every error that hellsym raises on purpose."""


class InvalidModel(HellsymError):
    """The declaration is not a family of probability distributions."""


class Undecidable(HellsymError):
    """A sign or an order cannot be settled on the declared ranges."""


class Unsupported(HellsymError):
    """The quantity does not exist for this model, or the engine cannot establish it."""


class BudgetExceeded(HellsymError):
    """The time ran out."""


class InvalidData(HellsymError):
    """The data are empty, not finite or impossible, or they leave the posterior improper."""
