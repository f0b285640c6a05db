"""The marginals of one or two parameters, by quadrature.

A ``marginal`` cuts the range of a parameter into ``panels``, and the ``adaptive`` rule refines
them. A ``table`` of the finished panels gives probabilities and quantiles.
"""
