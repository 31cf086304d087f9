"""From observations to the objective that an optimiser sees."""
