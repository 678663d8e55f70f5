"""Copulas, and the marginals that they stand on."""
