"""Frozen pretrained towers: OWL-ViT and DINOv2, ported to Flax."""
