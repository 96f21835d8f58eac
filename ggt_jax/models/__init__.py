"""Networks that read a tile image and generate its graph."""
