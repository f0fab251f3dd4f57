"""KServe's LLMInferenceServices.

There are ``replicas`` groups, and as many more as ``prefill`` asks for. With a ``worker``, a group
has ``data`` / ``dataLocal`` pods, or one for each ``pipeline`` stage. The router's scheduler takes
1 CPU and 2Gi unless it says otherwise, and a tokenizer is unmodelled. Without the configs of its
``baseRefs``, it is not sized.
"""

from collections.abc import Iterator

from karmada_sched import (
    Binding,
    Component,
    Fields,
    LabelSelector,
    Manifest,
    ObjectKind,
    Objects,
    Warn,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.ended import has_condition
from karmada_sched_plugins.interpreters.kserve_storage import STORAGE_KIND, add_storage
from karmada_sched_plugins.interpreters.pods import PodDraft, merge, resources

_SERVICE = ("serving.kserve.io", "LLMInferenceService")
_CONFIGS = ObjectKind("serving.kserve.io/v1alpha2", "LLMInferenceServiceConfig", ("spec",))
_KSERVE_NAMESPACE = "kserve"
_PASSED_ON = ("kueue.x-k8s.io", "leaderworkerset.sigs.k8s.io")
_SCHEDULER_SIZE = resources({"cpu": "1", "memory": "2Gi"}, {"cpu": "6", "memory": "16Gi"})
_USUAL_SCHEDULER = Fields({"containers": [{"name": "main", **_SCHEDULER_SIZE}]})


class KServeLLM:
    """Reads LLMInferenceServices: their decode and prefill groups, and their router's scheduler."""

    @hookimpl
    def declare_kinds(self, templates: bool) -> list[ObjectKind]:
        return [_CONFIGS, STORAGE_KIND] if templates else []

    @hookimpl
    def interpret_workload(
        self, manifest: Manifest, objects: Objects, warn: Warn
    ) -> Workload | None:
        if (manifest.group, manifest.kind) == _CONFIGS.group_kind:
            return Workload()  # only a service makes pods of its templates
        if (manifest.group, manifest.kind) != _SERVICE:
            return None
        if (spec := _with_configs(manifest, objects, warn)) is None:
            return None
        own = {
            "app.kubernetes.io/name": manifest.name,
            "app.kubernetes.io/part-of": "llminferenceservice",
        }
        given = manifest.child("metadata").text_map("annotations")
        passed_on = {key: value for key, value in given.items() if key.startswith(_PASSED_ON)}
        is_stopped = given.get("serving.kserve.io/stop", "").lower() == "true"
        downloads = spec.child("storageInitializer").flag("enabled", True)
        models = [spec.child("model"), *spec.at("model.lora").children("adapters")]
        sources = Fields(
            {"storageUris": [{"uri": each.text("uri")} for each in models if downloads]}
        )
        components = []
        for name, part, key, replicas in _serving_pods(spec):
            pod = PodDraft(part, key, {"spec": part.child(key).raw})
            pod.label(own | part.text_map("labels"))
            pod.annotate(passed_on | part.text_map("annotations"))
            add_storage(pod, sources, Fields({}), objects, warn)
            components.append(Component(name, 0 if is_stopped else replicas, pod.request()))
        router = spec.child("router")
        if "scheduler" in router and not router.at("scheduler.pool.ref") and not is_stopped:
            components.append(_scheduler(router.child("scheduler"), own))
        return Workload(components=components, pod_selector=LabelSelector.of(own))

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != _SERVICE:
            return None
        # Its status counts no pods, and it is ready before all of them are.
        return min(int(has_condition(status, "WorkloadsReady")), placed)


def _with_configs(manifest: Manifest, objects: Objects, warn: Warn) -> Fields | None:
    """Its spec, laid over its ``baseRefs``; ``None`` if one of those is not given."""
    spec, merged = manifest.child("spec"), Fields({})
    for name in (each.required_text("name") for each in spec.children("baseRefs")):
        found = objects.get(_CONFIGS, name, manifest.namespace)
        if (found := found or objects.get(_CONFIGS, name, _KSERVE_NAMESPACE)) is None:
            warn(f"its LLMInferenceServiceConfig {name} is not given to size it with")
            return None
        merged = Fields(merge(merged, found.child("spec")))
    return Fields(merge(merged, spec), manifest, "spec")


def _serving_pods(spec: Fields) -> Iterator[tuple[str, Fields, str, int]]:
    """Each component's name, the part of the spec and the key that give its pod, and its number."""
    parts = [("main", "worker", spec)]
    if "prefill" in spec:
        parts.append(("prefill", "prefill-worker", spec.child("prefill")))
    for leader, worker, part in parts:
        groups = part.count("replicas", part.child("scaling").count("minReplicas", 1))
        has_workers = "worker" in part
        yield (
            leader,
            part,
            "worker" if has_workers and "template" not in part else "template",
            groups,
        )
        if has_workers:
            yield worker, part, "worker", groups * (_group_size(part.child("parallelism")) - 1)


def _group_size(parallelism: Fields) -> int:
    data, local = parallelism.count("data", 0), parallelism.count("dataLocal", 0)
    size = data // max(local, 1) if data or local else parallelism.count("pipeline", 1)
    return max(size, 1)


def _scheduler(scheduler: Fields, labels: dict[str, str]) -> Component:
    spec = merge(_USUAL_SCHEDULER, scheduler.child("template"))
    pod = PodDraft(scheduler, content={"spec": spec})
    pod.label(labels)
    if "tokenizer" in scheduler:
        pod.constrain("KServe's tokenizer")
    return Component("scheduler", scheduler.count("replicas", 1), pod.request())
