"""NVIDIA's ComputeDomain, whose controller creates a claim template once it is in the member."""

from __future__ import annotations

from karmada_sched import Fields, Manifest, ObjectKind, Objects

_CHANNEL = {"name": "channel", "deviceClassName": "compute-domain-default-channel.nvidia.com"}


def promised_devices(
    kind: ObjectKind, namespace: str, template: str, objects: Objects
) -> Fields | None:
    """The ``spec.devices`` of a template, if an object of this kind will have it created."""
    if (namespace, template) not in objects.each(kind, _template_of):
        return None
    return Fields({"requests": [_CHANNEL]})


def _template_of(domain: Manifest) -> tuple[str, str]:
    template = domain.at("spec.channel.resourceClaimTemplate")
    return domain.namespace or "default", template.text("name")
