"""The patterns for the graph ops that are no indexed expression, and so make no kernel."""
