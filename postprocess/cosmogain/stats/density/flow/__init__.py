"""The normalising flow: its layers, and the search for them."""
