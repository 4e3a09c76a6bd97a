import json

import pytest

from fusewright.core.text import format_of
from support.ascend import as_saved
from support.graphs import Net

LIST = """[{
    "graph_fusion": {
        "Zed": {
            "effect_times": "0",
            "match_times": "2"
        },
        "alpha": {
            "effect_times": "1",
            "match_times": "3"
        }
    },
    "session_and_graph_id": "0_7"
},{
    "graph_fusion": {
        "alpha": {
            "effect_times": "4",
            "match_times": "4"
        }
    },
    "session_and_graph_id": "2_1",
    "ub_fusion": {
        "Tail": {
            "effect_times": "1",
            "match_times": "1",
            "repository_hit_times": "0"
        }
    }
}]"""
RECORDS = json.loads(LIST)
BODIES = {r["session_and_graph_id"]: {k: r[k] for k in r if "fusion" in k} for r in RECORDS}
FORMS = {
    "list": (LIST, RECORDS),
    "concatenated": (LIST[1:-1].replace("},{", "}{"), RECORDS),
    "keyed": (json.dumps({f"session_and_graph_id_{k}": v for k, v in BODIES.items()}), RECORDS),
    "record": (json.dumps(RECORDS[0], indent=4), RECORDS[:1]),
    "old": (json.dumps({"graphId": "7", "sessionId": "0"} | BODIES["0_7"]), RECORDS[:1]),
    "empty": ("null", []),
}
GROUPS = """Group 1:
  Order: 0, OP Type: Conv, Name: conv, the first
  Order: 1, OP Type: Relu, Name: relu

Group 2:
  Order: 2, OP Type: Relu, Name: last
"""


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_fusion_result_is_read_however_it_was_saved(form, explain, save):
    text, records = FORMS[form]
    for way, data in as_saved(text).items():
        assert json.loads(explain(save(data), "--format", "fusion-result")) == records, way


def test_the_list_form_is_written_back_byte_for_byte(explain, save):
    assert explain(save(LIST), "--format", "fusion-result") == LIST


def test_passes_are_totalled_over_graphs(explain, save):
    found = json.loads(explain(save(LIST), "--format", "json"))
    totals = [(p["name"], p["matched"], p["applied"], p["graphs"]) for p in found["passes"]]
    assert totals == [("Zed", 2, 0, 1), ("alpha", 7, 5, 2), ("Tail", 1, 1, 1)]
    assert explain(save(LIST)).endswith("Matched without effect\n  Zed\n")


def test_two_reports_are_compared(explain, save):
    lines = explain(save(LIST), "--against", save(FORMS["old"][0])).splitlines()
    assert [line.split() for line in lines[-3:]] == [
        ["Tail", "1", "1", "0", "0", "only", "in", "A"],
        ["Zed", "2", "0", "2", "0"],
        ["alpha", "7", "5", "3", "1", "differs"],
    ]
    assert "nothing to compare" in explain(save(LIST), "--against", save(GROUPS), fails=True)


def test_a_listing_is_read_however_it_was_saved(explain, save):
    for way, data in as_saved(GROUPS).items():
        assert explain(save(data), "--format", "groups") == GROUPS, way
    assert explain(save(GROUPS.replace("OP ", "OP\xa0")), "--format", "groups") == GROUPS
    text = explain(save(GROUPS))
    assert "3 nodes of 2 op types in 2 groups" in text
    assert "1  Conv + Relu" in text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LIST[:-20], "not valid JSON"),
        (LIST[1:], "more JSON after its end"),
        (LIST.replace('"3"', '"many"'), "record 1: expected whole numbers"),
        (GROUPS.replace("Order: 1,", "Order 1"), "line 3: expected 'Order: 0"),
        (GROUPS[:-15], "line 6: expected"),
        ('{"Switch": {"UBFusion": {"ALL": "maybe"}}}', "expected on or off for 'ALL'"),
        ("First:off\nSecond:of", "expected on or off for 'Second'"),
        ('{"fusewright_report": 2}', "version 2"),
    ],
    ids=lambda value: value[:24],
)
def test_damaged_reports_are_refused_with_the_cause(text, message, explain, save):
    assert message in explain(save(text), fails=True)


def test_a_json_report_cannot_steer_the_terminal(explain, as_json, save):
    net = Net()
    report = as_json(save(net.model(net.Relu(net.input((4,))))))
    report["nodes"][0]["name"] = "a\x1b[2J\nb"
    assert r"a\x1b[2J\nb (Relu)" in explain(save(json.dumps(report)))


def test_a_line_of_page_text_that_reads_null_hides_no_other_format():
    assert format_of(b"null\nRaw\nconv_bn_fuse:off\n") == "switches"
    assert format_of(b"Raw\nnull\n") == "fusion-result"
