"""Numbers from a declared density: compiled log-densities, likelihoods, distribution functions and samples."""
