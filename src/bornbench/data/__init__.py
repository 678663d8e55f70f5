"""Files of prices, returns and bit codes."""
