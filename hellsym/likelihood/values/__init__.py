"""The numerical side of a likelihood: the log posterior on arrays of points.

- ``places``: a value as a distance from an anchor, and formulas that keep their digits beside it.
- ``sums``: a formula added up over the rows of the data, in far fewer steps than there are rows.
- ``plans``: which of those sums serves each part of a log term.
- ``density``: the log posterior, for one data set or for many at once.
- ``costly``, ``factors``: the part of a prior that floats evaluate slowly, or lose.
- ``coordinates``: the logs of the parameters, in which polynomials stand in for what is slow.
- ``limits``: the ends of each parameter's range, given those before it.
- ``breaks``: where the log posterior is not smooth, or may have a narrow peak.

Points always come as a table. Each row belongs to one *sample*, that is, to one data set.
"""

from hellsym.likelihood.values.density import LogPosterior
from hellsym.likelihood.values.limits import RegionEnds
from hellsym.likelihood.values.places import EPSILON, ONLY, Anchored, AnchoredPoint, Array

__all__ = ["EPSILON", "ONLY", "Anchored", "AnchoredPoint", "Array", "LogPosterior", "RegionEnds"]
