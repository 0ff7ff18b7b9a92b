"""What a model believes after a short chain: the part that an optimiser is built on."""
