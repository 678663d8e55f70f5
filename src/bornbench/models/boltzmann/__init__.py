"""Boltzmann machines and their samplers."""
