"""Maps a text's nouns to classes by embedding similarity (section 4 of the paper)."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from civic_jax.triples.parsing import Noun

MIN_SIMILARITY = 0.4

# A class is as similar to a noun as its nearest name.
_NAMES = {
    "pothole": "pothole, pot hole, hole, sinkhole",
    "garbage": "garbage, trash, litter, rubbish, waste, debris, junk, dump, dumping, trash bag, "
    "garbage bag, trash pile, garbage pile",
    "manhole": "manhole, man hole, manhole cover, sewer cover, drain cover",
    "crack": "crack",
    "graffiti": "graffiti, spray paint",
    "water logging": "water logging, waterlogging, flooding, flood, puddle, standing water, "
    "stagnant water, rain water, sewage water",
    "street": "street, st, road, rd, roadway, avenue, ave, boulevard, blvd, lane, highway, alley, "
    "intersection, asphalt, crosswalk",
    "sidewalk": "sidewalk, side walk, footpath, pavement, walkway, path, curb",
    "building": "building, bldg, apartment, garage, shop, store",
    "house": "house, home, residence",
    "wall": "wall",
    "fence": "fence, railing, gate",
    "tree": "tree, branch",
    "pole": "pole, post, lamppost, streetlight, street light, street lamp",
    "sign": "sign, billboard",
    "car": "car, vehicle, truck, van, suv",
    "animal": "animal, dog, cat, rat, cow, bird, raccoon, squirrel",
    "bag": "bag",
    "bottle": "bottle",
    "box": "box, mailbox",
    "letter": "letter",
}

# Most nouns pass 0.4 for some class ("park" for tree), so the common ones that mean none of them
# compete too. A noun that is nearest to one of these is dropped.
_NO_CLASS = (
    "area, place, location, spot, site, property, land, lot, space, corner, side, front, back, "
    "way, direction, block, neighborhood, city, boston, address, park, playground, yard, garden, "
    "field, ground, floor, grass, weed, bush, plant, flower, leaf, wood, rock, sand, dirt, mud, "
    "snow, ice, water, rain, river, lake, beach, sky, fire, smell, noise, pollution, bridge, "
    "station, school, church, hospital, office, room, door, window, roof, stair, entrance, "
    "driveway, parking, ramp, track, traffic, bus, train, plane, boat, bike, scooter, cart, wheel, "
    "tire, plate, dumpster, bin, dustbin, barrel, can, container, trash can, garbage can, basket, "
    "cup, bowl, glass, pot, drain, sewer, gutter, pipe, hydrant, wire, line, light, signal, cone, "
    "meter, bench, chair, table, furniture, mattress, tv, phone, computer, clock, paper, book, "
    "picture, sticker, paint, food, fruit, needle, poop, toilet, clothes, shoe, toy, ball, person, "
    "man, woman, child, resident, driver, pedestrian, worker, hand, head, day, night, week, time, "
    "number, name, problem, issue, report, ticket, damage, repair, work, construction, accident, "
    "hazard, pickup, collection, recycling, thing, item, piece, pile, cover, stop, walk, drive, "
    "saver, basin, fountain, floodlight, mess, nuisance, family, life, permit, flash, junction, "
    "gravel, bar, nozzle, trashcan, refrigerator, dealer, feces, bank, route, sweeper"
)

Encoder = Callable[[Sequence[str]], np.ndarray]


def match_classes(
    nouns: Iterable[Noun], encoder: Encoder, extra_classes: Sequence[str] = ()
) -> dict[Noun, str]:
    """The class of each noun that has one. `extra_classes` are a user's own."""
    meaning: dict[str, str | None] = dict.fromkeys(_NO_CLASS.split(", "))
    meaning |= {name: label for label, names in _NAMES.items() for name in names.split(", ")}
    meaning |= {label: label for label in extra_classes}
    phrase_of = {noun: _phrase(noun, meaning) for noun in nouns}
    if not phrase_of:
        return {}
    # Two-word names count only when spelt out: "cover" alone is no manhole cover.
    names = [name for name in meaning if " " not in name or name in extra_classes]
    phrases = sorted(set(phrase_of.values()) - set(meaning))
    vectors = encoder(names + phrases)
    for phrase, similarity in zip(
        phrases, vectors[len(names) :] @ vectors[: len(names)].T, strict=True
    ):
        if similarity.max() > MIN_SIMILARITY:
            meaning[phrase] = meaning[names[similarity.argmax()]]
    return {noun: label for noun, phrase in phrase_of.items() if (label := meaning.get(phrase))}


def _phrase(noun: Noun, known: Iterable[str]) -> str:
    compounds = (f"{modifier} {noun.head}" for modifier in noun.modifiers)
    return next((compound for compound in compounds if compound in known), noun.head)
