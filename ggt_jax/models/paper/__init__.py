"""The Generative Graph Transformer of Belli and Kipf (2019), and its baselines."""
