"""The conversion from the fusion level to the tile level."""
