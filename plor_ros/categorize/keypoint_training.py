"""Build k-means vocabularies of SIFT descriptors."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from plor_ros.categorize.keypoints import KeypointWords, sift_descriptors
from plor_ros.categorize.options import CategorizeOptions
from plor_ros.categorize.vocabulary import (
    Vocabulary,
    check_enough_descriptors,
    check_two_each,
    describe_all,
)
from plor_ros.io.class_folders import ClassFolders
from plor_ros.learning.training import Progress

_SAMPLES_PER_WORD = 100
_MAX_SAMPLES = 300_000
_PASSES = 5


def vocabularies(
    data: ClassFolders, sizes: Sequence[int], options: CategorizeOptions, progress: Progress
) -> Iterator[Vocabulary]:
    found = describe_all(
        data.files, lambda _, image: sift_descriptors(image), options.threads, progress
    )
    check_two_each(data, [len(descriptors) > 0 for descriptors in found])
    check_enough_descriptors(data, max(sizes), sum(map(len, found)))
    images = np.flatnonzero(list(map(len, found)))
    for done, size in enumerate(sizes):
        progress("Clustering", done, len(sizes))
        arrays = {"centres": cluster(np.concatenate(found), size, options.seed)}
        words = KeypointWords({}, arrays)
        counts = np.array([words.count(found[image]) for image in images])
        yield Vocabulary(size, {}, arrays, counts, images)


def cluster(descriptors: np.ndarray, words: int, seed: int) -> np.ndarray:
    """Return (words, 128) uint8 centres, by k-means on a sample."""
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(len(descriptors))[: min(words * _SAMPLES_PER_WORD, _MAX_SAMPLES)]
    sample = descriptors[chosen].astype(np.float32)
    means = MiniBatchKMeans(
        words,
        init=sample[:words],
        n_init=1,
        batch_size=4096,
        max_iter=_PASSES,
        max_no_improvement=None,
        compute_labels=False,
        random_state=rng.integers(2**31),
    )
    return np.rint(means.fit(sample).cluster_centers_).astype(np.uint8)
