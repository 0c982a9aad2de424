"""Sampling, matching, losses, the loop and export."""
