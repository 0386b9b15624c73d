"""cryloop's labelling page for regions and infants, in Chromium on the real Label Studio."""

import numpy as np
import pytest
from playwright.sync_api import expect

from cryloop import Project
from cryloop_labeling.studio.label_config import REGION_COLOURS
from cryloop_platform.io.audio import RATE
from cryloop_platform.store.records import Region, Subject, Task
from tests.support.audio import noise
from tests.support.labelling import (
    PHONE,
    drag,
    log_in,
    new_annotator,
    new_page,
    open_queue,
    open_stock_queue,
    press,
    queue_address,
    screenshot,
    shown,
    stored_answers,
    submit_on_stock_page,
)
from tests.support.projects import exported

# From linear RGB to what each kind of eye sees (Machado, Oliveira and Fernandes, 2009).
VISION = {
    "full": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
RGB_TO_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
LARGEST_TEXT = """() => [...document.body.querySelectorAll("*")]
    .filter((shown) => shown.checkVisibility() && shown.textContent)
    .map((shown) => [parseFloat(getComputedStyle(shown).fontSize), shown.textContent])
    .sort(([one], [other]) => other - one)[0][1]"""


@pytest.fixture
def ward(tmp_path, quick, connect):
    """A region project with the excerpt from 10 to 15 s queued, and its Label Studio."""
    noise(tmp_path / "in/anna/a.wav", 60)
    overrides = [*quick, "selection.batch=1"]
    project, studio = connect(Project.init(tmp_path / "p", preset="cry-units", overrides=overrides))
    project.ingest(tmp_path / "in", infant_from="folder", split="train")
    (recording,) = project.store.recordings.all().values()
    task = Task(Subject(recording.infant, recording.hash, 10 * RATE, 15 * RATE), "train", round=0)
    project.store.tasks.save([task])
    studio.push({task: 1})
    return project, studio


@pytest.mark.parametrize("eye", VISION)
def test_region_colours_differ_for_every_kind_of_eye(eye):
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in REGION_COLOURS]) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = np.clip(linear @ np.transpose(VISION[eye]), 0, 1)
    x, y, z = np.cbrt(seen @ RGB_TO_XYZ.T).T
    lab = np.stack([116 * y, 500 * (x - y), 200 * (y - z)], axis=1)
    distances = np.linalg.norm(lab[:, None] - lab[None], axis=2)
    assert distances[np.triu_indices(len(lab), 1)].min() > 15  # about 2 is just noticeable


def test_regions_are_drawn_in_a_row_named_and_never_relabelled(ward, browser):
    project, studio = ward
    page = new_annotator(browser, studio)
    open_queue(page, queue_address(studio))
    drag(page, 0.1, 0.2)
    drag(page, 0.4, 0.3)
    page.keyboard.press("3")  # while the last region is still selected
    drag(page, 0.5, 0.25)  # it stops at its neighbour
    page.keyboard.press("8")
    drag(page, 0.6, 0.7)
    drag(page, 0.698, 0.8)  # by its edge
    drag(page, 0.85, 0.9)
    page.keyboard.press("Backspace")
    drag(page, 0.9, 0.96)
    page.keyboard.press("w")
    page.keyboard.press("m")
    regions = page.locator(".region")
    expect(regions).to_have_text(["EXP", "EXP", "INS", "Speech", "Noise"])
    colours = regions.evaluate_all("boxes => boxes.map(b => getComputedStyle(b).backgroundColor)")
    assert len(set(colours)) == 4
    screenshot(page, "regions")
    assert press(page, "Enter") is None

    project.round()
    rows = exported(project)
    assert [row[2] for row in rows] == ["EXP", "EXP", "INS", "Speech", "Noise"]
    assert np.array([row[3:] for row in rows]) - 10 == pytest.approx(
        np.array([[0.5, 1], [1.5, 2], [2, 2.5], [3, 4], [4.5, 4.8]]), abs=0.01
    )
    assert project.store.tasks.all()[-1].proposal, "the model should now propose regions"


def test_a_drawing_outlasts_a_wrong_key_a_reload_and_the_removal_of_a_class(ward, browser, cli):
    project, studio = ward
    page = new_annotator(browser, studio)
    key = open_queue(page, queue_address(studio))
    regions, last_class = page.locator(".region"), project.store.classes.names()[-1]
    drag(page, 0.1, 0.2)
    page.locator("#classes button").last.click()
    drag(page, 0.3, 0.4)
    drag(page, 0.5, 0.6)
    for pressed in ("z", "Control+z", "Control+z"):
        page.keyboard.press(pressed)
    expect(regions).to_have_text(["EXP", last_class])
    page.reload()
    shown(page)
    expect(regions).to_have_text(["EXP", last_class])

    cli("classes", "remove", last_class, "-p", project.folder)
    project.reload()
    studio.settings = project.settings
    studio.push(project.settled().lacking())
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text(f"Not saved. “{last_class}” is not one")
    assert shown(page) == key
    expect(regions).to_have_text(["EXP", last_class])
    regions.last.click()
    page.keyboard.press("m")
    assert press(page, "Enter") is None
    assert len(stored_answers(project, studio)[key].regions) == 2


def test_proposals_are_accepted_once_heard_and_contradictions_are_refused(ward, browser):
    project, studio = ward
    (plain,) = project.store.tasks.all()
    subject = Subject(plain.subject.infant, plain.subject.recording, 0, 2 * RATE)
    proposed = Task(subject, "train", round=9, proposal=(Region(4001, 12_345, 2),))
    project.store.tasks.save([proposed])
    studio.push({plain: 1, proposed: 1})
    page = new_annotator(browser, studio)
    notice = page.locator("#notice")

    assert open_queue(page, queue_address(studio)) == plain.key
    page.keyboard.press("Enter")
    expect(notice).to_contain_text("mark a region")
    # From here on, a sound ends only when the test says so.
    page.evaluate("() => { AudioBufferSourceNode.prototype.start = function () { last = this } }")
    page.evaluate("() => { AudioBufferSourceNode.prototype.stop = () => {} }")
    assert press(page, "n") == proposed.key
    page.keyboard.press("Control+Enter")
    expect(notice).to_contain_text("listen to the end")
    page.keyboard.press("n")
    expect(notice).to_contain_text("has 1 region")
    page.evaluate("last.onended()")
    assert press(page, "Enter") is None
    answers = stored_answers(project, studio)
    assert (answers[plain.key].regions, answers[proposed.key].regions) == ((), proposed.proposal)

    page.keyboard.press("Backspace")
    expect(page.locator(".region")).to_have_text(["INS"])
    shown(page)
    page.keyboard.press("z")
    press(page, "n")
    press(page, "Backspace")
    press(page, "Backspace")
    drag(page, 0.2, 0.4)  # on the excerpt that had nothing to mark
    press(page, "Enter")
    answers = stored_answers(project, studio)
    assert answers[proposed.key].regions == () and len(answers[plain.key].regions) == 1


def test_a_finger_draws_a_region_on_a_phone(ward, browser):
    project, studio = ward
    page = new_annotator(browser, studio, PHONE)
    key = open_queue(page, queue_address(studio))
    page.get_by_role("button", name="Speech", exact=True).tap()
    box = page.locator("#regions").bounding_box()
    screen = page.context.new_cdp_session(page)
    for step, place in (("touchStart", 0.2), ("touchMove", 0.4), ("touchMove", 0.6)):
        finger = {"x": box["x"] + place * box["width"], "y": box["y"] + 100}
        screen.send("Input.dispatchTouchEvent", {"type": step, "touchPoints": [finger]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator(".region")).to_have_text(["Speech"])
    submit = page.get_by_role("button", name="Submit")
    screenshot(page, "phone-regions")
    expect(submit).to_be_in_viewport(ratio=1)
    submit.tap()
    expect(page.locator("#today")).to_have_text("1")
    ((start, stop, _),) = stored_answers(project, studio)[key].regions
    assert (stop - start) / RATE == pytest.approx(2, abs=0.05)


def test_an_infant_is_looked_up_by_its_study_id_and_may_have_no_class(
    tmp_path, quick, connect, browser, server
):
    for name in ("ST-007", "ST-008", "ST-009", "ST-010"):
        noise(tmp_path / "in" / name / "a.wav")
    project, studio = connect(
        Project.init(tmp_path / "p", ["healthy", "sepsis"], "infant", overrides=quick)
    )
    project.ingest(tmp_path / "in", infant_from="folder", split="train")
    project.round()
    stock = log_in(new_page(browser), server.access.url, server.access.login_file)
    table = f"{server.access.url}/projects/{studio.projects()['main']['id']}/data"
    on_stock_page = open_stock_queue(stock, table)["data"]
    screenshot(stock, "stock-infant")
    assert stock.evaluate(LARGEST_TEXT) == on_stock_page["study_id"]

    page = new_annotator(browser, studio)
    first = open_queue(page, queue_address(studio))
    (task,) = (task for task in project.store.tasks.all() if task.key == first)
    assert page.evaluate(LARGEST_TEXT) == project.store.infants.get(task.subject.infant).name
    screenshot(page, "infant")

    second = press(page, "2")
    third = press(page, "o")
    assert press(page, "n") is None
    submit_on_stock_page(stock, "o")
    verdicts = {key: answer.verdict for key, answer in stored_answers(project, studio).items()}
    assert verdicts.pop(on_stock_page["task"]) == "no_label"
    assert verdicts == {first: "class", second: "no_label", third: "no_label"}
    assert project.status()["labels"] == {"healthy": 0, "sepsis": 1}


def test_the_stock_page_takes_regions_and_nothing_to_mark_over_a_proposal(ward, browser, server):
    project, studio = ward
    (plain,) = project.store.tasks.all()
    subject = plain.subject._replace(start=0, stop=2 * RATE)
    proposed = Task(subject, "train", round=9, proposal=(Region(4000, 12_000, 2),))
    project.store.tasks.save([proposed])
    studio.push({plain: 1, proposed: 1})
    page = log_in(new_page(browser), server.access.url, server.access.login_file)
    open_stock_queue(page, f"{server.access.url}/projects/{studio.projects()['main']['id']}/data")
    box = page.locator("canvas").first.bounding_box()
    page.keyboard.press("3")
    page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 80, steps=8)
    page.mouse.up()
    screenshot(page, "stock-regions")
    submit_on_stock_page(page)
    submit_on_stock_page(page, "n")

    answers = stored_answers(project, studio)
    ((start, stop, class_id),) = answers[plain.key].regions
    assert (start / RATE, stop / RATE, class_id) == pytest.approx((11, 13, 2), abs=0.03)
    assert answers[proposed.key].regions == ()
