"""Earlier results as priors: the built-in posteriors, and anybody's chain."""
