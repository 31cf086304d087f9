"""Numbers from a declared density: log-densities, likelihoods, distribution functions and samples."""
