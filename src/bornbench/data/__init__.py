"""Market data: reading prices, taking returns, and encoding returns as bits."""
