"""The conversion from the graph level to the fusion level."""
