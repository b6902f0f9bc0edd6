"""The `cosmogain` command: argument parsing and printing only."""
