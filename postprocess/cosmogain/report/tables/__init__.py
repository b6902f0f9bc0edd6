"""Tables, for the terminal, CSV, LaTeX and HTML."""
