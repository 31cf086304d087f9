"""From a distribution function, a hazard or a kernel to the density that it declares."""
