"""Ready recipes that train a model on any data, and their combinators."""
