"""The marginals of one or two parameters, by quadrature.

A ``marginal`` cuts the range of a parameter into ``panels``, and the ``adaptive`` rule refines
them. A ``table`` of the finished panels gives probabilities and quantiles. With two parameters,
the values are mostly read from a ``surface``, which is a ``patchwork`` of polynomials.
"""
