"""The paper's figures, drawn with Matplotlib."""
