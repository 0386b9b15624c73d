"""What the server behind the labelling page refuses, whatever a browser sends."""

import pytest

from cryloop_labeling.studio.label_config import read_result
from cryloop_platform.store.records import Region, Subject, Task
from tests.support.labelling import new_annotator, queued

NOTHING = {"type": "choices", "value": {"choices": ["nothing to mark"]}}


def test_people_reach_only_what_was_put_to_them(project, connect, browser):
    project, studio = connect(project)
    project.round()
    api = f"{studio.client.access.url}/cryloop/api/{studio.projects()['main']['id']}"
    anna, ben = (new_annotator(browser, studio).request for _ in range(2))
    first, second = anna.post(f"{api}/next", data={"on_screen": None}).json()["tasks"]
    assert first.keys() == {"ticket", "study_id", "proposal"}
    answer = {"ticket": first["ticket"], "choice": "cry", "seconds": 2}

    assert anna.get(f"{api}/sound/{first['ticket']}").body().startswith(b"RIFF")
    assert ben.get(f"{api}/sound/{first['ticket']}").status == 403
    assert ben.post(f"{api}/answers", data=answer).status == 403
    assert anna.get(f"{api}/sound/{queued(studio)[-1]['data']['task']}").status == 403
    assert anna.post(f"{api}/answers", form=answer).status == 415
    for wrong in (
        {"choice": "sneeze"},
        {"choice": ["cry", "babble"]},
        {"seconds": -1},
        {"regions": [{"start": 0, "end": 1, "label": "cry"}]},
    ):
        refused = anna.post(f"{api}/answers", data=answer | wrong)
        assert refused.status == 400 and refused.json()["refusal"]
    assert not any(task["annotations"] for task in queued(studio))

    for _ in range(2):  # as when the reply to the first was lost
        assert anna.post(f"{api}/answers", data=answer).ok
    assert anna.post(f"{api}/answers", data=answer | {"choice": None}).status == 400
    (listed,) = anna.get(f"{api}/answers").json()["tasks"]
    assert listed["answer"] == {"choice": "cry", "regions": [], "seconds": 2}
    assert ben.get(f"{api}/answers").json()["tasks"] == []

    (gone,) = (task for task in queued(studio) if task["data"]["task"] in second["ticket"])
    studio.client.delete_task(gone["id"])
    late = answer | {"ticket": second["ticket"]}
    assert anna.post(f"{api}/answers", data=late).status == 410
    project.round()  # which queues it again
    assert anna.post(f"{api}/answers", data=late).ok


@pytest.mark.parametrize(
    ("origin", "choices", "expected"),
    [
        ("prediction", [NOTHING], ("regions", None, ())),
        ("manual", [NOTHING], ("invalid", None, None)),
        ("manual", [], ("regions", None, (Region(16_100, 32_100, 0),))),
    ],
)
def test_nothing_to_mark_on_the_stock_page_overrules_only_a_proposal(origin, choices, expected):
    task = Task(Subject(1, "recording", 100, 80_100), "train", 0)
    mark = {"type": "labels", "origin": origin, "value": {"start": 1, "end": 2, "labels": ["EXP"]}}
    assert read_result([mark, *choices], task, "region", {"exp": 0}) == expected
