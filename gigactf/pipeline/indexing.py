"""Build an image's whole index ahead of time."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gigactf.errors import ImageError
from gigactf.features import Pyramid
from gigactf.grid import Window
from gigactf.index.chunks import ChunkKeeper
from gigactf.index.histogram import IntegralHistogram
from gigactf.index.store import IndexStore
from gigactf.pipeline.executor import Executor, Job, raise_errors
from gigactf.pipeline.labelling import plan_index
from gigactf.pipeline.locks import exclusive
from gigactf.smemm.model import Smemm
from gigactf.sources import Source


def build_index(model: Smemm, image: Source, path: str, executor: Executor) -> IntegralHistogram:
    """Chunks that are there and intact are kept, so this also completes or repairs an index."""
    image = model.input_spec.match(image)
    before = image.fingerprint()
    store = plan_index(model, image, before, path, own=False)
    with exclusive(path):
        store.prepare(replace=True)
        blocks = store.window.split(*(model.tree.section * count for count in store.block))
        tasks = [partial(_index_block, image, store, block) for block in blocks]
        raise_errors(executor.run([Job(tasks)], model, "Indexing")[0])
        if image.fingerprint() != before:
            raise ImageError(f"{image.name}: it changed while it was being indexed; run the command again")
        histogram = IntegralHistogram(path)
        rows = range(histogram.section_rows)
        executor.progress.start("Summing", len(rows))

        def sums() -> Iterator[np.ndarray]:
            for start in rows[:: executor.workers]:
                yield from executor.map(histogram.sum_row, rows[start : start + executor.workers])
                executor.progress.advance(len(rows[start : start + executor.workers]))

        histogram.store_sums(sums())
    return histogram


def _index_block(image: Source, store: IndexStore, block: Window, model: Smemm) -> None:
    store.check_claim()
    tree = model.tree
    pyramid, first = Pyramid(image, model.codebook.tone, store.scale), block.reduced(tree.section)
    place = first.y0 // store.block[0], first.x0 // store.block[1]
    with ChunkKeeper(pyramid, model.codebook, store, place).saving() as chunks:
        for section in block.tiles(tree.section, tree.section):
            area = Window.tile(*section, tree.section, tree.section).clip(block)
            for reduction, array in reversed(store.levels.items()):
                for chunk in area.reduced(reduction * tree.cell(reduction)).tiles(*array.chunk):
                    chunks.counts(reduction, Window.tile(*chunk, *array.chunk))
            if store.pixels is not None:
                for window in area.reduced(tree.label_side).split(*store.pixels.chunk):
                    chunks.pixels(window)
            chunks.finish(section)
