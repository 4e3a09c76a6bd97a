"""The conversion from the tile level to the loop level."""
