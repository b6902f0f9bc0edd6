"""The homogeneous universe: expansion rate, distances and the sound horizon."""
