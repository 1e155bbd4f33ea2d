"""As much of a neural-network library as the scorers need: products, their gradients, and an optimiser."""
