"""The joint prior. ``step`` has the rule; ``orders`` applies it to the whole of a model."""

from hellsym.priors.joint.orders import joint_prior

__all__ = ["joint_prior"]
