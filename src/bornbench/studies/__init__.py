"""A function over a grid of settings, in parallel and stored."""
