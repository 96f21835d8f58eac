"""From centrelines to tiles: cutting, cleaning, splits, node order and images."""
