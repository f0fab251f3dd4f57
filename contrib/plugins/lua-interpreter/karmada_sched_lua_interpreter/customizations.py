"""Finds the script that sizes a workload, among the ResourceInterpreterCustomizations."""

from collections.abc import Iterable, Sequence

import attrs

from karmada_sched import Fields, Manifest, ObjectKind

CUSTOMIZATIONS = ObjectKind(
    "config.karmada.io/v1alpha1",
    "ResourceInterpreterCustomization",
    paths=("spec",),
    namespaced=False,
)
GET_COMPONENTS = "GetComponents"
GET_REPLICAS = "GetReplicas"

_FIELD_OF_FUNCTION = {GET_COMPONENTS: "componentResource", GET_REPLICAS: "replicaResource"}
_OTHER_FIELDS = (
    "dependencyInterpretation",
    "healthInterpretation",
    "replicaRevision",
    "retention",
    "statusAggregation",
    "statusReflection",
)


@attrs.frozen
class Script:
    """Lua source that should define one function."""

    function: str
    source: str
    origin: str
    """The file and the customization that it is from."""

    def __str__(self) -> str:
        return f"{self.origin}: {self.function}"


@attrs.frozen
class Customization:
    """The scripts that one object has for sizing its target."""

    name: str
    api_version: str
    kind: str
    scripts: dict[str, Script]
    """By the name of their function."""
    operations: Fields
    """Its ``spec.customizations``."""

    @classmethod
    def read(cls, manifest: Manifest) -> "Customization":
        """Read one. Raises `InputError` if it is malformed."""
        target, operations = manifest.at("spec.target"), manifest.at("spec.customizations")
        origin = ": ".join(filter(None, (manifest.source, f"{manifest.kind} {manifest.name}")))
        scripts = {
            function: Script(function, source, origin)
            for function, field in _FIELD_OF_FUNCTION.items()
            if (source := operations.child(field).text("luaScript"))
        }
        return cls(
            name=manifest.name,
            api_version=target.required_text("apiVersion"),
            kind=target.required_text("kind"),
            scripts=scripts,
            operations=operations,
        )


def find_script(
    workload: Manifest, customizations: Iterable[Customization], functions: Sequence[str]
) -> Script | None:
    """The script for the first of `functions` that has one. It warns of likely mistakes.

    Of customizations with one name, the last counts.
    """
    by_name = {each.name: each for each in customizations}
    kind, api_version = workload.kind, workload.api_version
    of_the_kind = [by_name[name] for name in sorted(by_name) if by_name[name].kind == kind]
    matching = [each for each in of_the_kind if each.api_version == api_version]
    for each in matching:
        _warn_of_misspelt_operations(workload, each)
    for function in functions:
        if scripts := [each.scripts[function] for each in matching if function in each.scripts]:
            first, *others = scripts
            for other in others:
                workload.warn("", f"{other} is not used, since {first.origin} is first by name")
            return first
    for each in of_the_kind:
        is_same_group = each.api_version.rpartition("/")[0] == workload.group
        if each.scripts and is_same_group and each.api_version != api_version:
            workload.warn(
                "", f"the customization {each.name} is for {each.api_version}, not {api_version}"
            )
    return None


def _warn_of_misspelt_operations(workload: Manifest, customization: Customization) -> None:
    operations = customization.operations
    for key, problem in operations.unknown_keys((*_FIELD_OF_FUNCTION.values(), *_OTHER_FIELDS)):
        workload.warn("", str(operations.error(key, problem)))
