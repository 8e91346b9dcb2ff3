"""What models share: algebra, ALS, SGD, neighbourhoods, sampling, layers and the optimiser."""
