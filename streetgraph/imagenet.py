"""The colour statistics that backbones trained on ImageNet expect, for RGB in [0, 1]."""

import numpy as np

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
