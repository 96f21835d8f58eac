"""The baseline of section 6: VGG-16 gives a photo one category."""
