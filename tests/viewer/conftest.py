from contextlib import ExitStack

import pytest

import gigactf
from gigactf.smemm.novelty import LeafNovelty, Novelty
from tests.conftest import limit_steps
from tests.scenes import scene, write_slide
from tests.viewer.browser import CHROMIUM, MAP, PANEL, chromium, settle
from tests.viewer.samples import IDS, NAMES


@pytest.fixture(scope="session")
def coarse_model():
    """Its ids pass 255, and on a slide of 0.5 um a leaf is 20.8 pixels wide and a label 5.2."""
    image, labels = scene((1280, 1280), region=500)
    with pytest.MonkeyPatch.context() as patch:
        limit_steps(patch, 240)
        return gigactf.train(image, IDS[labels], classes=NAMES, leaf=16, pixel_size="0.65um")


@pytest.fixture
def cohort(coarse_model, tmp_path, monkeypatch):
    """The results of an ordinary image, of one that is all unfamiliar, and of one that cannot be read."""
    image, out = scene((300, 400))[0], tmp_path / "out"
    (tmp_path / "a&amp;broken.tif").write_bytes(b"II*\0")
    write_slide(tmp_path / "plain.tif", image)
    coarse_model.label_all(tmp_path, out)
    with monkeypatch.context() as patch:
        patch.setattr(LeafNovelty, "judge", lambda self, view, height, nodes, top: Novelty(None, height, nodes))
        coarse_model.label_all(write_slide(tmp_path / "strange.tif", image[::-1]), out)
    return out


@pytest.fixture
def serve():
    """`gigactf.view`, closed when the test ends."""
    with ExitStack() as stack:
        yield lambda *folders, **options: stack.enter_context(gigactf.view(*folders, browser=False, **options))


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, serve):
    """Open a viewer. Every test also checks that the page raised no error, and asked no one else for anything.

    `refusals` are the statuses that the test means to provoke.
    """
    page = browser.new_page(viewport={"width": PANEL + MAP[1], "height": MAP[0]})
    requests, errors, urls, expected = [], [], [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def visit(*folders, place="", refusals=(), **options):
        page.viewer = serve(*folders, **options)
        urls.append(page.viewer.url)
        expected.extend(f"status of {status}" for status in refusals)
        page.goto(urls[-1] + place)
        settle(page)
        return page

    yield visit
    page.close()
    assert not [error for error in errors if not any(words in error for words in expected)]
    assert requests and all(url.startswith(tuple(urls)) for url in requests)
