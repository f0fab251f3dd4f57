import pytest

from karmada_sched.kube import discovery
from karmada_sched.kube.api import ApiError
from karmada_sched.kube.discovery import Discovery


class Server:
    def __init__(self):
        self.kinds, self.asked = {"a.io/v2": ["Queue"], "a.io/v1": ["Queue", "Flavor"]}, []

    def get(self, path):
        self.asked.append(path)
        if path == "/apis":
            versions = [{"groupVersion": each} for each in self.kinds]
            return {"groups": [{"name": "a.io", "versions": versions}]}
        kinds = self.kinds[path.removeprefix("/apis/")]
        return {"resources": [{"kind": each, "name": f"{each.lower()}s"} for each in kinds]}


@pytest.mark.parametrize(
    ("kind", "wanted", "found"),
    [
        ("Queue", "", "a.io/v2"),
        ("Queue", "a.io/v1", "a.io/v1"),
        ("Queue", "a.io/v1beta1", "a.io/v2"),
        ("Flavor", "a.io/v2", "a.io/v1"),
    ],
)
def test_the_wanted_version_goes_before_the_preferred_one(kind, wanted, found):
    assert Discovery(Server()).find("a.io", kind, wanted).api_version == found


def test_absent_kinds_share_one_request_and_a_new_kind_is_found_later(monkeypatch):
    now, shared = [100.0], Discovery(server := Server())
    monkeypatch.setattr(discovery.time, "monotonic", lambda: now[0])
    for group in ("b.io", "c.io", "a.io", "a.io"):
        with pytest.raises(ApiError, match="there is no Topology"):
            shared.find(group, "Topology")
    assert server.asked == ["/apis", "/apis/a.io/v2", "/apis/a.io/v1"]
    server.kinds["a.io/v1"].append("Topology")
    now[0] += 10
    assert shared.find("a.io", "Topology").api_version == "a.io/v1"
