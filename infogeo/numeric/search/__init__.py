"""The search for one sample's maximum of the likelihood, with no starting values."""
