"""The log terms of a likelihood, and the region that the data allow, stated once."""
