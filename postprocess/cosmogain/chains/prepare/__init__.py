"""From the rows of files to the samples and ln L that a statistic takes."""
