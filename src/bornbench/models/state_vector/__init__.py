"""Circuits simulated on their whole state."""
