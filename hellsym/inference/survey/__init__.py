"""The first look at a posterior: where its mass lies, and whether that is finite.

- ``chart``: coordinates in which the allowed region is the whole space.
- ``modes``: the peaks, which are found by ``climbing`` from many starts.
- ``ridges``: paths that follow the posterior outward from the peaks.
- ``outline``: the peaks and ridges together, which is what the solvers are given.
- ``divergence``: the search for a ray along which the integral is infinite; ``causes`` words it.
- ``verdict``: these steps in order, ending in an outline or in a refusal.
"""
