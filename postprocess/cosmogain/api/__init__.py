"""The commands as functions, which `import cosmogain` gives and `cli` calls."""
