"""The page in Chromium. CI sets DRSTABLE_XP_REQUIRE_BROWSER, so that these cannot be skipped."""

import io
import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import drstable_xp as dx
from drstable_xp.report import study
from tests.data import blobs_and_map
from tests.report.test_page import NAMES, script_data

if not os.environ.get("DRSTABLE_XP_REQUIRE_BROWSER"):
    pytest.importorskip("playwright")
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed", allow_module_level=True)

DATA, SOUND, GROUPS = blobs_and_map(sizes=[24] * 25, width=10)
MERGED = SOUND - np.c_[30 * (GROUPS % 3), 0 * GROUPS]
HOSTILE = "</script><img src=x onerror=alert(1)>"
LABELS = [f"{g:02} CD4-positive memory T cell, {NAMES[g % 6]} {HOSTILE}" for g in range(25)]
IDS = [f"{NAMES[row % 6]}<!-- Zoë {row}." for row in range(len(DATA))]
LONG_NAME = f"{NAMES[0]}_a_long_name_that_has_no_space_in_it_at_all"
EMBEDDINGS = {"wide": DATA, "sound": SOUND, LONG_NAME: MERGED}  # best first
PIECES = tuple(np.flatnonzero(np.equal(GROUPS, g)) for g in (0, 4))
TEAR = dx.Finding(
    kind="torn",
    groups=(),
    text="A planted tear.",
    figures={},
    rows=np.concatenate(PIECES),
    sides=PIECES,
    links=np.column_stack(PIECES),
)
WIDE, PHONE = (1280, 800), (360, 740)
RED, YELLOW, BLUE, ORANGE = (224, 0, 27), (255, 230, 0), (43, 140, 222), (242, 118, 46)
# The texts that reach out of the page or of a box that clips, or that are hidden.
CLIPPED = """(selector) => [...document.querySelectorAll(selector)].filter((part) => {
  const range = document.createRange();
  range.selectNodeContents(part);
  const text = range.getBoundingClientRect();
  const limits = [part.closest("td, th") ?? document.body, document.body];
  for (let x = part; x; x = x.parentElement)
    if (getComputedStyle(x).overflow !== "visible") limits.push(x);
  return !part.checkVisibility() || limits.map((x) => x.getBoundingClientRect()).some((box) =>
    text.left < box.left - 1 || text.right > box.right + 1 || text.bottom > box.bottom + 1);
}).map((part) => part.textContent)"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    def with_a_tear(*arguments, diagnosis=study.diagnosis):
        found = diagnosis(*arguments)
        return replace(found, findings=(TEAR, *found.findings))

    target = tmp_path_factory.mktemp("page") / "report.html"
    labels = np.array(LABELS)[GROUPS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study, "diagnosis", with_a_tear)
        return dx.write_report(
            pd.DataFrame(DATA, IDS), EMBEDDINGS, target, labels=labels, sample=300
        )


@pytest.fixture(scope="module")
def stored(path):
    return script_data(path.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, path):
    """Opens the page, and checks at the end that it made no error, dialog or request."""
    events, pages = [], []

    def opened(size=WIDE, scripts=True, **settings):
        viewport = {"width": size[0], "height": size[1]}
        page = browser.new_page(viewport=viewport, java_script_enabled=scripts, **settings)
        pages.append(page)
        for event in "pageerror", "dialog":
            page.on(event, lambda found: events.append(found))
        page.on("console", lambda x: x.type == "error" and events.append(x.text))
        page.on("request", lambda request: events.append(request.url))
        page.goto(path.as_uri())
        if scripts:
            page.wait_for_selector("body.ready")
        return page

    yield opened
    for page in pages:
        page.close()
    assert events == [path.as_uri()] * len(pages)


@pytest.fixture
def places(stored):
    """Where in the window each row of a map is."""

    def places(page, number):
        plane = page.locator(f"#map-{number} .plane").bounding_box()
        shares = np.transpose(stored["maps"][number]["places"]) / stored["grid"]
        return shares * plane["width"] + [plane["x"], plane["y"]]

    return places


def seen(page, places):
    """The colours on the screen there."""
    from PIL import Image

    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    assert ((places >= 0) & (places < image.size)).all()
    return [image.getpixel(tuple(x)) for x in places.astype(int).tolist()]


def zoom(page):
    return float(page.locator(".current .map").evaluate("x => x.style.getPropertyValue('--zoom')"))


def open_tab(page, number):
    page.locator("#tabs label").nth(number).click()


def true_neighbours(row):
    return np.argsort(np.linalg.norm(DATA - DATA[row], axis=1))[1:16]


def test_the_first_screen_has_the_verdict_and_a_map_that_can_fill_the_window(opened):
    page = opened()
    assert "wide (in 10 components) keeps the most: 100%" in page.inner_text("#headline")
    assert "only the first 2 of 10 components" in page.inner_text("#map-0 .verdict")
    box = page.locator("#map-0 .map").bounding_box()
    assert min(box["width"], box["height"]) > 450 and box["y"] + box["height"] < WIDE[1]
    page.locator("#map-0 .map").hover()
    page.mouse.wheel(0, -200)
    page.mouse.wheel(0, 200)
    # The page's security policy forbids the eval by which Playwright's own waiting polls.
    for _ in range(100):
        if page.evaluate("scrollY") > 0:
            break
        page.wait_for_timeout(100)
    assert page.evaluate("scrollY") > 0
    assert zoom(page) == 1
    page.click("#enlarge")
    page.uncheck("#names")
    page.uncheck("#marks")
    box = page.locator("#map-0 .map").bounding_box()
    assert box["width"] > 0.99 * WIDE[0] and box["height"] > 0.8 * WIDE[1]
    assert not page.locator(".tag b:visible").count()
    page.locator("#map-0 .map").hover()
    page.mouse.wheel(0, -200)
    page.wait_for_selector("#map-0 .zoomed")
    page.keyboard.press("Escape")
    page.click("nav >> text=Methods")
    assert 0 < page.locator("#methods").bounding_box()["y"] < WIDE[1]


@pytest.mark.parametrize("size", [WIDE, PHONE])
def test_a_found_point_is_visible_with_its_scores_and_neighbours(opened, places, size):
    page = opened(size)
    open_tab(page, 2)
    name = page.locator("#map-2 .key").first.bounding_box()
    middle = [name["x"] + name["width"] / 2, name["y"] + name["height"] / 2]
    under_a_name = int(np.linalg.norm(places(page, 2) - middle, axis=1).argmin())
    for row in under_a_name, int(MERGED[:, 1].argmin()):
        page.fill("#search", f" {IDS[row].upper()} ".replace("Ë", "E\u0308"))
        assert zoom(page) > 1
        point, *others = seen(page, places(page, 2)[[row, *true_neighbours(row)]])
        assert point == RED and YELLOW in others
    assert page.locator("#details div button").all_inner_texts() == [
        IDS[x] for x in true_neighbours(row)
    ]
    for name, embedding in EMBEDDINGS.items():
        scores = dx.evaluate(DATA, embedding, k=15).pointwise
        cells = page.locator("#details tr", has_text=name).locator("td").all_inner_texts()
        expected = [scores.trustworthiness[row, 0], scores.continuity[row, 0]]
        assert [float(x) for x in cells[1:]] == pytest.approx(expected, abs=6e-4)
    page.fill("#search", "細胞")
    assert page.inner_text("#details").startswith("100 ids")


def test_pointing_names_a_point_and_marks_it_in_every_map(opened, places):
    page = opened()
    open_tab(page, 3)
    row = int(SOUND[:, 0].argmin())
    page.mouse.move(*places(page, 1)[row])
    assert page.inner_text("#map-1 output") == f"{IDS[row]} · {LABELS[GROUPS[row]]}"
    assert seen(page, np.array([places(page, x)[row] for x in range(3)])) == [RED] * 3


def test_a_tear_shows_both_pieces_and_back_gives_the_whole_map(opened, places):
    page = opened()
    open_tab(page, 1)
    assert page.locator("#map-1 path.torn").first.is_visible()
    page.click("#map-1 a:text('A planted tear')")
    assert zoom(page) > 2
    page.uncheck("#marks")
    first, second = (seen(page, places(page, 1)[x]) for x in PIECES)
    assert set(first) == {BLUE} and set(second) == {ORANGE}
    page.go_back()
    page.wait_for_selector("#map-1 .zoomed", state="detached")


def test_every_finding_is_listed_and_lettered(opened, stored):
    page = opened()
    open_tab(page, 2)
    count = len(stored["maps"][2]["findings"])
    page.click(f"#map-2 summary:text-is('{count - 6} more')")
    letters = page.locator("#map-2 .verdict .letter:visible").all_inner_texts()
    assert len(set(letters)) == count > 20
    assert page.locator("#map-2 .tag .letter:visible").count() >= count - 2  # misplaced, distances


def test_the_legend_and_the_scale_in_the_dark(opened, places, stored):
    page = opened(color_scheme="dark")
    open_tab(page, 1)
    page.uncheck("#names")
    page.uncheck("#marks")
    assert page.locator("#map-1 .groups span").all_inner_texts() == LABELS
    centres = SOUND.reshape(25, -1, 2).mean(axis=1)
    middles = np.linalg.norm(centres[:, None] - SOUND, axis=2).argmin(axis=1)
    colours = seen(page, places(page, 1)[middles])
    assert len(set(colours)) == 25
    page.locator("#map-1 .groups button").nth(7).click()
    *faded, corner = seen(page, np.vstack([places(page, 1)[middles], [1, 1]]))
    assert faded.pop(7) == colours[7]
    assert np.max(corner) < 50 and np.max(faded) < 90
    page.click("#reset")
    page.select_option("#colour", "trustworthiness")
    lowest = min(min(x["trustworthiness"]) for x in stored["maps"]) / 1000
    assert page.inner_text("#ticks").startswith(f"{lowest:.2f} worst")
    assert not page.locator("#map-1 .groups").is_visible()


def test_a_phone_can_pinch_and_read_every_column(opened):
    page = opened(PHONE, has_touch=True, is_mobile=True)
    assert page.evaluate(CLIPPED, "main > .grid :is(td, th):not(:empty), #headline") == []
    assert page.locator("#map-0 .zoom button").first.bounding_box()["height"] >= 44
    page.locator("#map-0 .map").scroll_into_view_if_needed()
    y = page.locator("#map-0 .map").bounding_box()["y"] + 100
    device = page.context.new_cdp_session(page)
    for kind, apart in ("touchStart", 30), ("touchMove", 90):
        fingers = [{"x": 180 + side * apart, "y": y} for side in (-1, 1)]
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_selector("#map-0 .zoomed")
    assert zoom(page) == pytest.approx(3, rel=0.01)


def test_nothing_is_clipped_in_print(opened):
    page = opened(color_scheme="dark")
    page.click("#map-0 a:text('A planted tear')")
    page.click("#enlarge")
    page.emulate_media(media="print")
    texts = "table:not(#details *) :is(td, th):not(:empty), .verdict li, .groups span, .tag b, h3"
    for millimetres in 210, 215.9:  # A4 and Letter, less the margins
        page.set_viewport_size({"width": int((millimetres - 28) * 96 / 25.4), "height": 1000})
        assert page.evaluate(CLIPPED, texts) == []
    assert page.locator(texts).count() > 300
    assert page.locator(".map img:visible").count() == 3
    assert not page.locator("#search").is_visible()
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(27, 32, 40)"


def test_it_reads_with_scripts_off_on_a_narrow_screen(opened):
    page = opened(PHONE, scripts=False)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
    assert page.evaluate("[...document.images].map(x => x.naturalWidth > 0)") == [True] * 3
    assert page.locator("#map-2 img").is_visible() and not page.locator("#search").is_visible()
    assert all(x in page.inner_text("body") for x in (*LABELS, "are merged"))
