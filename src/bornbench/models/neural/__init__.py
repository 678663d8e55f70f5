"""Neural rivals. They need the extra `torch`."""
