"""A journal that is told of changes by hand, at any times."""

import copy
import json
from datetime import UTC, datetime

from karmada_sched import simulate
from karmada_sched.engine.events import TemplateRead
from karmada_sched.framework.config import Configuration
from karmada_sched.framework.gates import Gates
from karmada_sched.kube.watch import key_of
from karmada_sched.loading.registry import Registry
from karmada_sched.model.fields import Manifest
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.recording.allowed import Allowed
from karmada_sched.recording.folder import Folder
from karmada_sched.recording.gaps import Gaps
from karmada_sched.recording.journal import Change, Journal
from karmada_sched.recording.observer import Observer

BEGAN = datetime(2026, 1, 1, tzinfo=UTC)
CANARY = "canary-7f3a"
LAST_APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": CANARY}
SECRETS = {"env": [{"name": "KEY", "value": CANARY}], "command": [CANARY], "args": [CANARY]}


def started(*plugins):
    registry = Registry(Configuration(), plugins, gates=Gates())
    registry.start()
    return registry


def _change(raw, is_deleted=False):
    manifest = Manifest(copy.deepcopy(raw))
    kind = manifest.group, manifest.kind
    return Change(kind, key_of(manifest), None if is_deleted else manifest)


def reporting(stored, **statuses):
    entries = [{"clusterName": name, "status": each} for name, each in statuses.items()]
    return stored | {"status": {"aggregatedStatus": entries}}


class Rig:
    def __init__(self, path, *present, resources=(), began=BEGAN):
        self.path, self.warnings, self.joined = path, [], []
        self.resources = {each["metadata"]["name"]: each for each in resources}
        registry, gaps = started(), Gaps(self.warnings.append)
        self.gaps = gaps
        observer = Observer(Pipeline(registry, 60), self._read, gaps)
        allowed = Allowed(registry, gaps.warn)
        self.journal = Journal(Folder(path), allowed, observer, gaps, self.joined.append)
        self.journal.begin(map(_change, present), began)

    def _read(self, read):
        found = self.resources.get(read.resource.name)
        return TemplateRead(read, found and Manifest(found), is_absent=not found)

    def put(self, now, raw):
        self.journal.apply(_change(raw), now)

    def delete(self, now, raw):
        self.journal.apply(_change(raw, is_deleted=True), now)

    def put_pod(self, now, member, raw, *, has_ended=False):
        self.journal.apply(_change(raw, has_ended)._replace(member=member), now)

    def text(self):
        return "".join(each.read_text() for each in self.path.glob("*.json"))

    def times(self, kind="workload"):
        """By name, its annotations without their prefix."""
        files = sorted(self.path.glob(f"{kind}-*.json"))
        found = (json.loads(each.read_text())["metadata"] for each in files)
        return {
            each["name"]: {k.partition("/")[2]: v for k, v in each["annotations"].items()}
            for each in found
        }

    def replay(self, *more, **options):
        run = simulate(self.path, *more, on_warning=self.warnings.append, **options)
        return {each.binding.partition("/")[2]: each for each in run.workloads}
