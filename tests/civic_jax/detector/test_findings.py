import numpy as np
import pytest
import scipy.special

from civic_jax.detector.calibration import fit_scales, with_thresholds
from civic_jax.detector.decoding import suppress
from civic_jax.detector.evidence import Evidence
from civic_jax.detector.findings import Calibration, decide
from civic_jax.detector.queries import HOUSEHOLD

NAMES = ("pothole", "garbage", "water logging", "closed manhole", "street", "car")
PLAIN = Calibration(dict.fromkeys(NAMES, (1, 0)))


def evidence(**chances):
    """Each class has one box, and no two overlap."""
    return {
        name: Evidence(
            scipy.special.logit(chances.get(name.split()[0], 0.001)),
            [(1.0, np.array([index, 0, index + 1, 9]) / 9)],
        )
        for index, name in enumerate(NAMES)
    }


@pytest.mark.parametrize(
    ("chances", "category", "needs_review", "labels"),
    [
        ({"pothole": 0.9, "street": 0.2, "car": 0.2}, "pothole", False, ["pothole", "street"]),
        ({"pothole": 0.9}, "pothole", False, ["pothole"]),
        ({"pothole": 0.8, "garbage": 0.9}, "garbage", True, ["garbage", "pothole"]),
        ({"pothole": 0.3}, None, True, []),
        ({"closed": 0.9, "car": 0.8}, None, True, ["closed manhole", "car"]),
        ({"street": 0.9}, None, False, []),
        ({"water": 0.99}, "water logging", True, ["water logging"]),
    ],
)
def test_decisions(chances, category, needs_review, labels):
    found = decide(evidence(**chances), PLAIN)
    assert (found.category, found.needs_review) == (category, needs_review)
    assert [one.label for one in found.objects] == labels


def test_a_wet_pothole_is_a_pothole():
    assert decide(evidence(water=0.99, pothole=0.7), PLAIN).category == "pothole"


def test_an_issue_on_a_household_thing_is_none_but_one_beside_it_stands():
    calibration = Calibration({**PLAIN.scales, HOUSEHOLD: (1, 0)})
    seen = evidence(pothole=0.9, garbage=0.8)
    found = decide({**seen, HOUSEHOLD: Evidence(3, seen["pothole"].boxes)}, calibration)
    assert [one.label for one in found.objects] == ["garbage"]


def test_scaling_recovers_known_slopes_and_biases():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (8000, 2))
    present = random.random(logits.shape) < scipy.special.expit(1.7 * logits + [-1, 0.5])
    np.testing.assert_allclose(fit_scales(logits, present), [[1.7, -1], [1.7, 0.5]], atol=0.1)


def test_thresholds_give_the_stated_rates():
    photos = [evidence(pothole=chance) for chance in np.linspace(0.01, 0.99, 100)]
    assert (
        sum(
            bool(decide(x, with_thresholds(PLAIN, photos, [photos[:9], photos])).category)
            for x in photos
        )
        == 4
    )
    fitted = with_thresholds(PLAIN, photos, [])
    assert sum(decide(one, fitted).confidence < fitted.review_below for one in photos) == 15


def test_a_clean_photo_without_any_box_raises_no_alarm():
    photos = [evidence(pothole=chance) for chance in (0.2, 0.9)]
    blank = {name: one._replace(boxes=[]) for name, one in photos[0].items()}
    assert with_thresholds(PLAIN, photos, [[blank]]) == with_thresholds(PLAIN, photos, [])


def test_suppression_averages_twins_and_keeps_strangers():
    boxes = np.array([[0, 0, 10, 10], [0, 0, 10, 12], [2, 2, 4, 4], [20, 20, 30, 30]], float)
    kept = suppress(boxes, np.array([0.6, 0.2, 0.5, 0.1]), most=5, vote=True)
    np.testing.assert_allclose([box for _, box in kept], [[0, 0, 10, 10.5], boxes[3]])
