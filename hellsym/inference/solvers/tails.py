"""What the far ridges of a posterior add to the mean of a quantity."""

import numpy as np
from sympy import Expr

from hellsym.inference.survey.divergence import along_ridges
from hellsym.inference.survey.outline import Outline
from hellsym.likelihood.values import Array
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.logarithm import stable_log, stable_value

_SLIGHT = 4.0
"""A contribution so far below the greatest, in logs, may be left out."""
_QUICKENING = 2.0
"""A slope that exceeds this, and the one before by this factor, is that of no power."""


class FarTails:
    """Judged at the stations of an outline."""

    def __init__(self, outline: Outline, quantity: Expr) -> None:
        def at(formula: Expr, u: Array) -> Array:
            values = outline.chart.values(np.zeros(len(u), int), u)
            return np.broadcast_to(on_arrays(formula, [*values])(*values.values()), len(u))

        self._stations = outline.ridges.stations
        self._tilt = at(stable_log(quantity), self._stations.peaks.u)
        rays = along_ridges(outline.chart, outline.ridges, self._tilt)
        self.signs = {np.sign(at(stable_value(quantity), ray.far[None]).item()) for ray in rays}
        """Those that the quantity has where its mean diverges."""

    def outweigh(self, depth: float) -> bool:
        """Whether the mean may come from where the posterior is below its peak by ``depth``."""
        heights = self._stations.height
        shares = heights + self._with_overflows()
        is_far = heights < heights.max(initial=-np.inf) - depth
        near, far = (np.nanmax(shares[own], initial=-np.inf) for own in (~is_far, is_far))
        return bool(far > near - _SLIGHT > -np.inf)

    def _with_overflows(self) -> Array:
        """The logs of the sizes. One that outgrows every power as floats lose it goes on so."""
        tilt = np.where(self._tilt < np.inf, self._tilt, np.nan)
        distance, ridge = self._stations.distance, self._stations.ridge
        for k in np.flatnonzero(np.isnan(tilt[3:]) & (ridge[3:] == ridge[:-3])) + 3:
            steps = np.diff(distance[k - 3 : k + 1])
            before, last = np.diff(self._tilt[k - 3 : k]) / steps[:2]
            if np.inf > last > _QUICKENING * max(before, 1):
                rate = np.log(last / max(before, 1)) / steps[:2].mean()
                tilt[k] = tilt[k - 1] + last * np.expm1(rate * steps[2]) / rate
        return tilt
