import numpy as np
import pytest

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.detector.findings import Detection, Findings
from civic_jax.evaluation.metrics import box_ap50

coco = pytest.importorskip("pycocotools.coco")
cocoeval = pytest.importorskip("pycocotools.cocoeval")


def record(image, box, **more):
    size = box[2:] - box[:2]
    return {"image_id": image, "category_id": 1, "bbox": [*box[:2], *size], **more}


@pytest.mark.parametrize("seed", range(4))
def test_ap50_is_that_of_pycocotools(seed):
    rng, name = np.random.default_rng(seed), frozenset(["pothole"])
    photos, findings, truth, found = [], [], [], []
    for image in range(25):
        starts = rng.uniform(0, 0.3, (rng.integers(4), 2))
        boxes = np.hstack([starts, starts + rng.uniform(0.3, 0.5, starts.shape)])
        guesses = np.vstack([boxes, boxes, [[0.1, 0.1, 0.6, 0.6]]])
        guesses += rng.uniform(-0.12, 0.12, guesses.shape)
        scores = -np.sort(-rng.random(len(guesses)))
        listed = [Detection("pothole", *x) for x in zip(scores, guesses, strict=True)]
        present = name if len(boxes) else frozenset()
        photos.append(LabelledPhoto("", "", b"", ("pothole",) * len(boxes), boxes, present, name))
        findings.append(Findings(None, 1, False, [], {"pothole": listed}))
        truth += [record(image, box, area=1, iscrowd=0) for box in boxes]
        found += [record(image, one.box, score=one.score) for one in listed]
    labels = coco.COCO()
    labels.dataset = {
        "images": [{"id": image} for image in range(25)],
        "categories": [{"id": 1}],
        "annotations": [{**one, "id": index} for index, one in enumerate(truth, start=1)],
    }
    labels.createIndex()
    reference = cocoeval.COCOeval(labels, labels.loadRes(found), "bbox")
    # Ours is the exact area. COCO samples the curve, here once at each step of recall.
    reference.params.recThrs = (np.arange(len(truth)) + 0.5) / len(truth)
    reference.evaluate()
    reference.accumulate()
    expected = reference.eval["precision"][0, :, 0, 0, -1].mean()
    assert 0.2 < expected < 0.95
    assert box_ap50(photos, findings, "pothole") == pytest.approx(expected)
