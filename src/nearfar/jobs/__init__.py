"""Counting many files: finding them, saving pictures, resuming, and spreading the work on a cluster."""
