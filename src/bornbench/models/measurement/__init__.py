"""Circuits as a device gives them: shots, noise and its mitigation."""
