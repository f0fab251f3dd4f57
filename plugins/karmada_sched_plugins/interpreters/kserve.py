"""KServe's InferenceServices.

Each component counts its ``minReplicas``, and at least 1. A ``workerSpec`` adds the workers that
its parallel sizes need. The serving runtime, the storage initializer, the logger and the batcher
are followed, and so is Knative's proxy unless the ``deploymentMode`` annotation names another mode.
Without its runtime, a model is sized from its own ``resources``, with 1 CPU and 2Gi for what they
leave out. Canary predictors and custom GPU types are unmodelled.
"""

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
from karmada_sched_plugins.interpreters import kserve_pods
from karmada_sched_plugins.interpreters.ended import has_condition
from karmada_sched_plugins.interpreters.knative import add_queue_proxy, starting_scale
from karmada_sched_plugins.interpreters.kserve_runtimes import RUNTIME_KINDS, find_runtime
from karmada_sched_plugins.interpreters.kserve_storage import STORAGE_KIND, add_storage
from karmada_sched_plugins.interpreters.pods import PodDraft

_SERVICE = ("serving.kserve.io", "InferenceService")
_NAME = "serving.kserve.io/inferenceservice"
_FORMATS = "huggingface lightgbm onnx paddle pmml pytorch sklearn tensorflow triton xgboost".split()
_REFERRED_TO = (*RUNTIME_KINDS, STORAGE_KIND)
_NO_RUNTIME = Fields({})
_USUAL_CONTAINERS = [{"name": kserve_pods.MAIN} | kserve_pods.USUAL_SIZE]
_USUAL_RUNTIME = Fields({"containers": _USUAL_CONTAINERS})


class KServe:
    """Reads InferenceServices at their ``minReplicas``, with the runtimes that serve them."""

    @hookimpl
    def declare_kinds(self, templates: bool) -> list[ObjectKind]:
        return list(_REFERRED_TO) if templates else []

    @hookimpl
    def interpret_workload(
        self, manifest: Manifest, objects: Objects, warn: Warn
    ) -> Workload | None:
        if (manifest.group, manifest.kind) in (kind.group_kind for kind in _REFERRED_TO):
            return Workload()  # only a model makes pods of its containers
        if (manifest.group, manifest.kind) != _SERVICE:
            return None
        if _mode(manifest) == "ModelMesh":
            warn("ModelMesh loads it into pods that many models share")
            return None
        if not (components := _predictor(manifest, objects, warn)):
            return None
        spec = manifest.child("spec")
        for name in ("transformer", "explainer"):
            if name in spec:
                pod, model = kserve_pods.draft(spec, name, _NO_RUNTIME), spec.at(f"{name}.art")
                if model:
                    pod.size_container(pod.container(kserve_pods.MAIN), model)
                kserve_pods.size_custom(pod)
                add_storage(pod, spec.child(name), model, objects, warn)
                _finish(pod, manifest, name)
                components.append(_component(pod, manifest, name))
        selector = LabelSelector.of({_NAME: manifest.name})
        return Workload(components=components, pod_selector=selector)

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != _SERVICE:
            return None
        # A component may be ready with fewer than its replicas, so each proves only one pod.
        conditions = ("PredictorReady", "TransformerReady", "ExplainerReady")
        return sum(has_condition(status, each) for each in conditions)


def _mode(manifest: Manifest) -> str:
    return manifest.at("metadata.annotations").text("serving.kserve.io/deploymentMode", "Knative")


def _predictor(manifest: Manifest, objects: Objects, warn: Warn) -> list[Component]:
    """The predictor and any workers of it; none if nothing tells their size."""
    spec = manifest.child("spec")
    predictor = spec.child("predictor")
    key = next((each for each in ("model", *_FORMATS) if each in predictor), None)
    model, multi_node = predictor.child(key or "model"), "workerSpec" in predictor
    runtime = _NO_RUNTIME
    if key:
        model_format = model.child("modelFormat") if key == "model" else Fields({"name": key})
        found = find_runtime(
            objects, manifest.namespace, model, model_format, multi_node=multi_node
        )
        if found is None:
            wanted = model.text("runtime") or f"for the format {model_format.text('name')}"
            warn(f"no ServingRuntime or ClusterServingRuntime {wanted} is given to size it with")
            if not model.child("resources") and not multi_node:
                return []
        runtime = _USUAL_RUNTIME if found is None else found.child("spec")
    pod = kserve_pods.draft(spec, "predictor", runtime)
    if key:
        pod.size_container(pod.container(kserve_pods.MAIN), model)
    else:
        kserve_pods.size_custom(pod)
    if runtime is _USUAL_RUNTIME:
        pod.constrain("serving runtime")
    if spec.children("canary"):
        pod.constrain("canary predictors")
    add_storage(pod, predictor, model, objects, warn)
    _finish(pod, manifest, "predictor")
    if not multi_node:
        return [_component(pod, manifest, "predictor")]
    worker = kserve_pods.worker_draft(predictor, runtime)
    add_storage(worker, predictor, model, objects, warn)
    _finish(worker, manifest, "predictor")
    workers = kserve_pods.spread_gpus(pod, worker, predictor, runtime)
    return [_component(pod, manifest, "predictor"), Component("worker", workers, worker.request())]


def _finish(pod: PodDraft, manifest: Manifest, name: str) -> None:
    component = manifest.child("spec").child(name)
    pod.label(manifest.labels | component.text_map("labels"))
    pod.label({_NAME: manifest.name, "component": name})
    pod.annotate({**manifest.at("metadata.annotations").raw, **component.child("annotations").raw})
    kserve_pods.add_agent(pod, component)
    kserve_pods.select_accelerator(pod)


def _component(pod: PodDraft, manifest: Manifest, name: str) -> Component:
    component = manifest.child("spec").child(name)
    replicas = component.count("minReplicas", 1) or 1
    if _mode(manifest) in ("Knative", "Serverless") and "workerSpec" not in component:
        add_queue_proxy(pod)
        replicas = max(replicas, starting_scale(pod))
    return Component(name, replicas, pod.request())
