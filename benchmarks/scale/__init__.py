"""How a worker copes with many models, large ones, long runs and takeovers."""
