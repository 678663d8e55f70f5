"""Neural networks as classical baselines. They need the extra `torch`."""
