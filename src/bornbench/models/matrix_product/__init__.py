"""Matrix product states, and circuits contracted into them."""
