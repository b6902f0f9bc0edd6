"""Where a tension lies in the data: pulls, and groups of points left out."""
