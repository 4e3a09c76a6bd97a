"""Running passes under watch, and the tools that find what a wrong one did."""
