"""Faster R-CNN (Ren et al. 2015) on frozen VGG-16 features: the civic paper's detector."""
