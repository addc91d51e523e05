"""The report in Chromium, from disk. Skipped where none is on the PATH, unless SCLABEL_BROWSER names one."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
import synthetic

import sclabel as sl

NAMES = ["</script><img src=x onerror=alert(1)>", "=1+1", 'NK "é", $$x$$']
BROWSER = os.environ.get("SCLABEL_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not BROWSER, reason="there is no Chromium")

# How many pixels of the map have the colour of each row of the list that is showing.
PIXELS = """() => {
  const { canvas } = Bokeh.index.roots[0].export();
  const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  return [...document.querySelectorAll(".legend:not([hidden]) .swatch")].map((swatch) => {
    const [red, green, blue] = swatch.style.background.match(/\\d+/g).map(Number);
    const wanted = (255 << 24 | blue << 16 | green << 8 | red) >>> 0;
    return pixels.filter((pixel) => pixel === wanted).length;
  });
}"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(BROWSER) or BROWSER)


@pytest.fixture
def adata():
    adata = synthetic.counts()
    adata.obs["cluster"] = adata.obs["cluster"].cat.rename_categories({"1": "-1", "2": "a,<b>"})
    # The first cell is alone in the middle.
    angles = np.linspace(0, 2 * np.pi, adata.n_obs - 2, endpoint=False)
    adata.obsm["X_umap"] = np.vstack([[0, 0], [0, 1], np.column_stack([np.cos(angles), np.sin(angles)])])
    sl.tl.annotate(adata, dict(zip(NAMES, synthetic.MARKERS.values(), strict=True)), groupby="cluster")
    return adata


@pytest.fixture
def page(browser, adata, tmp_path):
    """The open report. Afterwards, it has raised no error or dialog, and asked for nothing but itself."""
    path = tmp_path / "report.html"
    sl.write_report(adata, path, sample_key="donor", title=NAMES[0])
    page, requests, problems = browser.new_page(viewport={"width": 1366, "height": 900}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog.message) or dialog.dismiss())
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.goto(path.as_uri())
    page.wait_for_selector("#map[data-ready]")
    yield page
    page.close()
    assert not problems
    assert set(requests) == {path.as_uri()}


def wait_for_pixels(page, condition):
    page.wait_for_function(f"() => {{ const n = ({PIXELS})(); return {condition}; }}", polling=100)


def test_the_map(page):
    assert page.locator("h1").inner_text() == NAMES[0]
    wait_for_pixels(page, "n.length === 3 && n.every(Boolean)")
    page.locator("#map").hover()
    tooltip = page.locator(".bk-tooltip-content")
    tooltip.wait_for()
    assert NAMES[0] in tooltip.inner_text()
    assert not page.locator("img").count()

    page.locator(".legend:visible button").nth(1).press("Enter")
    wait_for_pixels(page, "!n[0] && n[1] && !n[2]")
    page.get_by_role("radio", name="Label").focus()
    for shown in ("confidence", "status", "sample"):
        page.keyboard.press("ArrowRight")
        assert page.locator(".legend:visible").get_attribute("data-legend") == shown
    wait_for_pixels(page, "n.length === 2 && n.every(Boolean)")

    page.get_by_role("button", name="Zoom in").click(click_count=2)  # Only the cell in the middle is left.
    wait_for_pixels(page, "!n[1]")
    page.get_by_role("button", name="Show the whole map").click()
    wait_for_pixels(page, "n.every(Boolean)")

    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_corrections_come_back(page, adata, tmp_path):
    note = 'Two lines,\nand a "quote"'
    page.get_by_label("Accept the name of cluster 0").check()
    page.get_by_label("New name for cluster -1").fill("=2+2")
    page.get_by_label("New name for cluster a,<b>").fill("γδ <script>")
    page.get_by_label("Note on cluster a,<b>").fill(note)
    page.reload()
    assert page.locator("#progress").inner_text() == "3 of 6 reviewed"
    with page.expect_download() as download:
        page.get_by_role("button", name="Save corrections").click()
    download.value.save_as(path := tmp_path / "corrections.csv")

    table = pd.read_csv(path, dtype=str, keep_default_na=False).set_index("cluster")
    assert table["label"].to_dict() == {"0": "", "'-1": "'=2+2", "a,<b>": "γδ <script>"}
    assert table.loc["a,<b>", "note"] == note
    sl.tl.review(adata, "annotate", "cluster", override=path)
    expected = dict(zip(["0", "-1", "a,<b>", "3", "4", "5"], [NAMES[0], "=2+2", "γδ <script>", *NAMES], strict=True))
    assert list(adata.obs["review"]) == [expected[cluster] for cluster in adata.obs["cluster"]]

    adata.obs["other"] = np.roll(adata.obs["cluster"], 1)
    with pytest.raises(ValueError, match="another clustering"):
        sl.tl.review(adata, "annotate", "other", override=path)
