import threading

import pytest

from civic_jax.intake.batching import Batcher


def test_photos_that_wait_share_a_batch_and_a_failure_stays_in_its_own():
    batches, entered, may_finish = [], threading.Event(), threading.Event()

    def describe(photos):
        batches.append(list(photos))
        entered.set()
        assert may_finish.wait(60)
        return [1 / photo for photo in photos]

    batcher = Batcher(describe, batch_size=3, workers=1)
    futures = [batcher.submit(1)]
    assert entered.wait(60)
    futures += map(batcher.submit, [2, 0, 3, 4, 5])
    may_finish.set()
    assert [futures[index].result(60) for index in (0, 4, 5)] == [1, 0.25, 0.2]
    assert batches == [[1], [2, 0, 3], [4, 5]]
    with pytest.raises(ZeroDivisionError):
        futures[1].result(60)
