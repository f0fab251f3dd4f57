"""Events that give way to a burst are sent or counted, even if the server stops."""

import pytest

from karmada_sched.errors import KarmadaSchedError
from karmada_sched.kube.events import EventRecorder
from karmada_sched.model.binding import ObjectReference

ABOUT = ObjectReference(api_version="v1", kind="Pod", namespace="default", name="app")


class Api:
    def __init__(self, is_up):
        self.is_up, self.created = is_up, []

    def create(self, path, manifest):
        if not self.is_up:
            raise KarmadaSchedError("it is down")
        self.created.append(manifest["message"])


@pytest.mark.parametrize(("is_up", "sent", "dropped"), [(True, 100, 0), (False, 0, 100)])
def test_none_is_lost_unseen_at_the_end_of_a_term(is_up, sent, dropped):
    api, drops = Api(is_up), []
    with EventRecorder(api, "scheduler", lambda: drops.append(1)) as events:
        for number in range(100):
            events.record(ABOUT, "Reason", str(number), warning=False)
    assert (len(api.created), len(drops)) == (sent, dropped)
