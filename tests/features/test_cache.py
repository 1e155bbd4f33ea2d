import numpy as np
import pytest

from gigactf.features.cache import Cache


@pytest.mark.parametrize("seed", range(4))
def test_the_cache_keeps_the_latest_values_that_fit_and_always_the_last(seed):
    rng, cache, kept = np.random.default_rng(seed), Cache(30, len), {}
    for key in rng.integers(0, 12, 400).tolist():
        assert cache.get(key) is kept.get(key)
        kept[key] = kept.pop(key) if key in kept else cache.put(key, np.zeros(rng.choice([0, 3, 5, 10, 15, 40])))
        while len(kept) > 1 and sum(map(len, kept.values())) > 30:
            del kept[next(iter(kept))]
        if rng.random() < 0.05:
            cache.drop(lambda key: key % 2)
            kept = {key: value for key, value in kept.items() if not key % 2}
