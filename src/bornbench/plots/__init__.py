"""Plots of data, circuits and results, drawn with matplotlib."""
