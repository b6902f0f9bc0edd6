"""Each result as a user meets it: in the terminal, at the Python prompt and in a notebook."""
