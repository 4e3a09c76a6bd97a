"""The pass manager: from options and pipeline text to passes, running them, and their report."""
