"""Portfolio solvers, and the targets that they give."""
