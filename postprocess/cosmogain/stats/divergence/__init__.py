"""The Kullback–Leibler divergence between two sets of samples, and its estimators."""
