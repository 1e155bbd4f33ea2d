import numpy as np
from PIL import Image


def test_labelling_hatches_unfamiliar_regions_in_the_reports_picture(cohort):
    def black_share(stem):
        pixels = np.asarray(Image.open(cohort / stem / "overlay.jpg").convert("L"))
        return (pixels[:, pixels.shape[1] // 2 :] < 40).mean()

    assert black_share("strange") > 0.3 and black_share("plain") < 0.1
