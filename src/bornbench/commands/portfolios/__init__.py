"""The portfolio benchmark of Alcazar et al., and what is built on it."""
