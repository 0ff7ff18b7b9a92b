"""From a model and data to draws: full fits, an ask's short chain, and comparisons."""
