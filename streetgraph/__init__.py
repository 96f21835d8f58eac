"""What the road and civic libraries share: training, weights, files and the command line."""
