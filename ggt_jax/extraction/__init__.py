"""From a mask of any size to one road network."""
