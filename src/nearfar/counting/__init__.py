"""Counting: zoom, back ends, decoding and the bundled weights."""
