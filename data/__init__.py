"""The download registry, published figures, and the tables that scripts/ made."""
