"""Each kind is decoded with its own fields, and never with fewer."""

import json

from karmada_sched.formats.skimming import Skimmer

POD = {"kind": "Pod", "spec": {"nodeName": "n", "containers": []}}
QUEUE = {"kind": "Queue", "spec": {"weight": 1}}
NODE = {"kind": "Node", "spec": {"taints": []}}
SKIMMED_POD = POD | {"spec": {"nodeName": "n"}}
PATHS = {"Pod": ["kind", "spec.nodeName"], "Node": ["kind", "spec.taints"]}


def decoded(*arrays):
    skimmer = Skimmer(["kind", "spec"], PATHS | {"Queue": ["kind", "spec"]})
    return [skimmer.decode(json.dumps(each)) for each in arrays]


def test_a_kind_that_comes_unexpectedly_has_all_its_fields():
    for other in (QUEUE, NODE, {"spec": {"a": 1}}):
        assert decoded([POD], [POD], [POD, other])[-1][-1] == other


def test_pods_between_nodes_are_decoded_without_the_fields_of_absent_kinds():
    assert decoded([NODE, POD], [POD], [POD, NODE])[1:] == [[SKIMMED_POD], [SKIMMED_POD, NODE]]


def test_pods_are_skimmed_again_soon_after_another_kind():
    assert decoded([QUEUE], *[[POD]] * 10)[-1] == [SKIMMED_POD]
