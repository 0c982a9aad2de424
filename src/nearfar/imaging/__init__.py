"""Reading, tiling and drawing images."""
