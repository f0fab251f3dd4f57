"""The plugin: its arguments and its hooks."""

from pathlib import Path

import attrs

from karmada_sched import (
    Deadline,
    InputError,
    KarmadaSchedError,
    Manifest,
    ObjectKind,
    Objects,
    Quantity,
    Workload,
    hookimpl,
)

from .customizations import (
    CUSTOMIZATIONS,
    GET_COMPONENTS,
    GET_REPLICAS,
    Customization,
    Script,
    find_script,
)
from .errors import ScriptError, ScriptStoppedError
from .files import read_customizations
from .kube import KubeLibrary
from .messages import Job
from .processes import Workers
from .results import read_components, read_replicas


@attrs.frozen
class LuaInterpreter:
    """Sizes workloads with the Lua scripts of ResourceInterpreterCustomizations."""

    paths: tuple[str, ...] = ()
    """Files and folders of customizations, to use beside those of the input."""
    timeout: float = attrs.field(
        default=1.0, validator=[attrs.validators.gt(0), attrs.validators.le(3600)]
    )
    """Seconds that a script gets for one workload."""
    memory: Quantity = attrs.field(
        default=Quantity.parse("64Mi"), validator=attrs.validators.ge(Quantity.parse("1Mi"))
    )
    """What a script may hold, its workload included."""
    components: bool = attrs.field(
        default=True, metadata={"feature_gate": "MultiplePodTemplatesScheduling"}
    )
    """Whether ``GetComponents`` is asked."""
    priority_classes: bool = attrs.field(
        default=True, metadata={"feature_gate": "ResourceQuotaEstimate"}
    )
    """Whether ``kube.accuratePodRequirements`` gives the pod's priority class."""
    _from_paths: list[Customization] = attrs.field(init=False, eq=False, repr=False)
    _workers: Workers = attrs.field(init=False, eq=False, repr=False, factory=Workers)

    @_from_paths.default
    def _read_paths(self) -> list[Customization]:
        return [each for path in self.paths for each in read_customizations(Path(path))]

    @hookimpl
    def declare_kinds(self, templates: bool) -> list[ObjectKind] | None:
        return [CUSTOMIZATIONS] if templates else None

    @hookimpl
    def close_plugin(self) -> None:
        self._workers.close()

    @hookimpl
    def interpret_workload(
        self, manifest: Manifest, objects: Objects, deadline: Deadline
    ) -> Workload | None:
        customizations = (*self._from_paths, *objects.each(CUSTOMIZATIONS, Customization.read))
        functions = (GET_COMPONENTS, GET_REPLICAS) if self.components else (GET_REPLICAS,)
        script = find_script(manifest, customizations, functions)
        if script is None:
            return None
        try:
            return self._size(manifest, script, deadline)
        except (ScriptError, InputError) as error:
            raise manifest.error("", f"{script}: {error}") from None
        except ScriptStoppedError as error:
            # An InputError would end the whole run. Any other fails this workload alone.
            raise KarmadaSchedError(str(manifest.error("", f"{script}: {error}"))) from None

    def _size(self, manifest: Manifest, script: Script, deadline: Deadline) -> Workload:
        warned: set[str] = set()

        def warn(warning: str) -> None:
            if warning not in warned:  # a script may repeat its mistake in a loop
                warned.add(warning)
                manifest.warn("", f"{script}: {warning}")

        gives_components = script.function == GET_COMPONENTS
        job = Job(
            source=script.source,
            function=script.function,
            manifest=manifest.raw,
            result_count=1 if gives_components else 2,
            seconds=min(self.timeout, deadline.remaining()),
            memory_bytes=self.memory.units,
        )
        results = self._workers.run(job, KubeLibrary(warn, self.priority_classes).call)
        if gives_components:
            return read_components(results[0], warn)
        replicas, requirements = results
        return read_replicas(replicas, requirements, manifest.namespace, warn)
