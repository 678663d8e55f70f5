"""The experiments of Coyle et al., arXiv 2008.00691."""
