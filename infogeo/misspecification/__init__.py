"""A model's estimate and risk when the data come from a law outside it."""
