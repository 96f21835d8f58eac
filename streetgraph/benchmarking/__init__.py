"""What `ggt benchmark` and `civic benchmark` share. Each lists its features as `Case`s."""
