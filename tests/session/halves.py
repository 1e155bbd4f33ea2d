"""An image with stroma on its left and tumour on its right."""

import numpy as np

from tests.scenes import paint


def halves(rows=512, columns=640):
    return paint(np.broadcast_to(np.where(np.arange(columns) < columns // 2, 2, 3), (rows, columns)))
