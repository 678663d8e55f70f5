"""Importing circuits from other frameworks, and using models in JAX and PyTorch."""
