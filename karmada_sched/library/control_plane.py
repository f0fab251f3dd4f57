"""Whether a `Scheduler`'s kubeconfig leads to Karmada, or only has its members' contexts."""

from __future__ import annotations

from karmada_sched.errors import InputError
from karmada_sched.library.members import KeptMembers
from karmada_sched.model.fields import Warn

_SECONDS_TO_ANSWER = 8.0


class ControlPlaneFinder:
    """Beside members that are contexts, the current context is asked whether it is Karmada.

    :param is_karmada: Whether it is; ``None`` if the options do not tell.
    """

    def __init__(
        self, kubeconfig: str, members: KeptMembers, warn: Warn, *, is_karmada: bool | None
    ) -> None:
        self._kubeconfig, self._members, self._warn = kubeconfig, members, warn
        self._is_karmada = is_karmada

    def find(self, *, is_needed: bool) -> str:
        """The control plane's kubeconfig; empty if there is none.

        :param is_needed: The call would go by its policies and quotas, so it must not be missed.
        """
        if self._kubeconfig and self._is_karmada is None and self._members.contexts:
            return self._kubeconfig if self._ask(is_needed=is_needed) else ""
        return "" if self._is_karmada is False else self._kubeconfig

    def _ask(self, *, is_needed: bool) -> bool:
        from karmada_sched.kube import resources
        from karmada_sched.kube.api import Api, ApiError
        from karmada_sched.kube.discovery import Discovery
        from karmada_sched.kube.kubeconfig import Access, current_context

        current = current_context(self._kubeconfig)
        if not current or self._members.is_unreachable(current):
            return False
        api = Api(Access(self._kubeconfig)).using(timeout=_SECONDS_TO_ANSWER)
        try:
            self._is_karmada = Discovery(api).has_group(resources.CLUSTERS.group_kind[0])
        except ApiError as error:
            problem = f"{self._kubeconfig}: cannot tell whether {current} is Karmada: {error}"
            if is_needed:
                raise InputError(f"{problem}; to do without, use --contexts") from None
            self._warn(f"{problem}; so it is taken not to be")
        return bool(self._is_karmada)
