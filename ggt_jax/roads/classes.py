"""Which OpenStreetMap classes count as roads."""

ALL_CLASSES = "all"
_RANKED = ("motorway", "trunk", "primary", "secondary", "tertiary")
DRIVABLE = (
    *_RANKED,
    *(f"{name}_link" for name in _RANKED),
    "unclassified",
    "residential",
    "living_street",
    "service",
    "road",
    "roundabout",
)
