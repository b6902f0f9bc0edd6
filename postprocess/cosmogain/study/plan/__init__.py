"""From a study file to the rows that it owes, and the distributions that they need."""
