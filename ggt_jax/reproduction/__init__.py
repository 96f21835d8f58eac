"""The GGT paper's experiments: Table 1, decoding strategies and the figures."""
