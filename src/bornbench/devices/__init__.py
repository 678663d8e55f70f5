"""Quantum hardware: chips, their gates and noise, export formats and remote samplers."""
