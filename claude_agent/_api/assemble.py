"""The one place where a session is put together: its backend, and its features in their order.

Each row of `FEATURES` imports its feature only if the plan has it, which keeps a plain query quick
to load.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._backends import backend_for
from .._base.errors import invalid
from .._features.delegation import DelegationFeature
from .._options.options import Options
from .._process.transport import Transport
from .._protocol.caller import Caller
from .._protocol.feature import Feature
from .._protocol.tap import is_replay
from .._records.store import has_leases, keeps_records
from .._types.approval import PendingApproval

if TYPE_CHECKING:
    from .._session.changes import Changes
    from .._session.session import Session
    from .._types.decisions import Decision


class Plan:
    """All that a handle knows of the sessions that it will start. It needs no event loop.

    Raises `OptionsValidationError` for whatever a feature can tell is wrong without a CLI.
    """

    def __init__(
        self,
        options: Options | None,
        output_type: Any = None,
        transport: Transport | None = None,
        *,
        decided: tuple[PendingApproval, Decision] | None = None,
        called_by: Caller | None = None,
        agent_name: str | None = None,
        is_pooled: bool = False,
    ) -> None:
        if not isinstance(options, Options | None):
            raise invalid("options", f"expected Options, not {type(options).__name__}")
        self.options = Options() if options is None else options
        self.output_type = output_type
        self.transport = transport
        self.decided = decided
        self.called_by = called_by
        self.agent_name = agent_name
        self.is_pooled = is_pooled
        self.single = True
        """Whether its sessions serve one turn each. `start` says."""
        self.features()

    def features(self) -> list[Feature]:
        """New features for one session, outermost first."""
        return [feature for row in FEATURES if (feature := row(self)) is not None]

    def resuming(self, session_id: str) -> Plan:
        return Plan(self.options._resuming(session_id), self.output_type, self.transport)

    def start(self, *, single: bool, changes: Changes | None = None) -> Session:
        """Start a session. With `single`, it serves one turn and then ends."""
        # Like the backend, these load with the first session. Many programs never start one.
        from .._session.changes import Changes
        from .._session.session import Session

        self.single = single
        backend = backend_for(self.options.backend)
        return Session(
            backend,
            self.options,
            self.features(),
            self.transport,
            changes or Changes(),
            single=single,
        )


def _tracing(plan: Plan) -> Feature | None:
    # Tracing has no option. It is on when the program has set a tracer provider, which it cannot
    # have done without importing OpenTelemetry. Importing that here would slow every program.
    if "opentelemetry.trace" not in sys.modules:
        return None
    from .._features.tracing import tracing

    # A recording must play back whether or not either run is traced.
    is_ours = plan.transport is None
    return tracing(plan.agent_name, may_change_launch=is_ours, is_pooled=plan.is_pooled)


def _delegation(plan: Plan) -> Feature | None:
    return DelegationFeature(
        plan.options.budget, plan.called_by, is_replay=is_replay(plan.transport)
    )


def _budget(plan: Plan) -> Feature | None:
    if plan.options.budget is None:
        return None
    from .._features.budget import BudgetFeature

    return BudgetFeature(plan.options.budget)


def _memory(plan: Plan) -> Feature | None:
    if plan.options.memory is None:
        return None
    from .._features.memory import MemoryFeature

    return MemoryFeature(plan.options.memory)


def _skills(plan: Plan) -> Feature | None:
    if not plan.options.skills:
        return None
    from .._features.skills import SkillsFeature

    return SkillsFeature()


def _lease(plan: Plan) -> Feature | None:
    options, store = plan.options, plan.options.session_store
    if store is None:
        is_local = options.spawn is None and plan.transport is None
        # A plain query does not pay for a lock. Nobody knows its session's id in advance.
        is_named = options.resume or options.continue_conversation or options.session_id
        if not is_local or not options.persist_session or (plan.single and not is_named):
            return None
    elif not has_leases(store):
        return None
    from .._features.lease import LeaseFeature

    return LeaseFeature(store, single=plan.single)


def _approvals(plan: Plan) -> Feature | None:
    # Even with no `require_approval`, a new prompt must abandon the approval that it overtakes.
    store = plan.options.session_store
    if store is None or not keeps_records(store):
        return None
    from .._features.approvals import ApprovalsFeature

    return ApprovalsFeature(store, plan.options, plan.decided, is_replay=is_replay(plan.transport))


def _store(plan: Plan) -> Feature | None:
    if (store := plan.options.session_store) is None:
        return None
    from .._features.store import StoreFeature

    # No approval can be claimed in a store with no records. A held call is left to the hooks.
    return StoreFeature(store, keeps_held_call=bool(plan.decided) or not keeps_records(store))


def _held_calls(plan: Plan) -> Feature | None:
    options = plan.options
    resumes = options.resume or options.continue_conversation
    if not resumes or not backend_for(options.backend).keeps_transcripts:
        return None
    has_approvals = options.session_store is not None and keeps_records(options.session_store)
    if has_approvals and not options.fork_session:  # The approvals' feature sees to those.
        return None
    from .._features.held_calls import HeldCallsFeature

    return HeldCallsFeature(trusts_hooks=not has_approvals)


def _shell_folder(plan: Plan) -> Feature | None:
    options = plan.options
    # A change of key may replace the process.
    has_predecessor = options.resume or options.continue_conversation or options.credentials
    if not has_predecessor or not backend_for(options.backend).keeps_transcripts:
        return None
    from .._features.shell_folder import ShellFolderFeature

    return ShellFolderFeature()


def _session_hooks(plan: Plan) -> Feature | None:
    hooks = plan.options.hooks.items()
    if not any(each._causes_for_the_sdk(event) for event, matchers in hooks for each in matchers):
        return None
    from .._features.session_hooks import SessionHooksFeature
    from .._session.user_hooks import UserHooks

    return SessionHooksFeature(UserHooks(plan.options).run)


def _server_policies(plan: Plan) -> Feature | None:
    if not plan.options.mcp_servers:
        return None
    from .._features.server_policies import ServerPoliciesFeature

    return ServerPoliciesFeature()


def _policy(plan: Plan) -> Feature | None:
    if plan.options.policy is None:
        return None
    from .._features.policy import PolicyFeature

    return PolicyFeature(plan.options.policy)


def _repeated_failures(plan: Plan) -> Feature | None:
    if plan.options.max_repeated_failures is None:
        return None
    from .._features.repeated_failures import RepeatedFailuresFeature

    return RepeatedFailuresFeature(plan.options.max_repeated_failures)


def _check(plan: Plan) -> Feature | None:
    if plan.options.check is None:
        return None
    from .._features.check import CheckFeature

    return CheckFeature(plan.options.check, plan.options)


def _ask_every_tool(plan: Plan) -> Feature | None:
    if not plan.options.ask_every_tool:
        return None
    from .._features.ask_every_tool import AskEveryToolFeature

    return AskEveryToolFeature()


def _plan(plan: Plan) -> Feature | None:
    options = plan.options
    if options.permission_mode != "plan" or not options._ends_at_a_plan:
        return None
    if "plan_tool" not in backend_for(options.backend).capabilities_of(None):
        return None
    from .._features.plan import PlanFeature

    is_typed = plan.output_type is not None or options.output_format is not None
    return PlanFeature(has_typed_output=is_typed)


def _credentials(plan: Plan) -> Feature | None:
    if plan.options.credentials is None:
        return None
    from .._features.credentials import CredentialsFeature

    return CredentialsFeature(plan.options.credentials)


def _output(plan: Plan) -> Feature | None:
    if plan.output_type is None and plan.options.output_format is None:
        return None
    from .._features.output import OutputFeature

    return OutputFeature(plan.output_type, plan.options)


def _idle_timeout(plan: Plan) -> Feature | None:
    if plan.options.idle_timeout is None:
        return None
    from .._features.idle_timeout import IdleTimeoutFeature

    return IdleTimeoutFeature(plan.options.idle_timeout)


FEATURES: tuple[Callable[[Plan], Feature | None], ...] = (
    _tracing,  # First, so that a turn's span covers all the rest.
    _delegation,
    _budget,
    _memory,
    _skills,
    _lease,  # Around the approvals and the store, which write only while it is held.
    _approvals,  # Around the store, so that a transcript is stored before its approval is.
    _store,
    _held_calls,  # After the store, which decides what file is resumed.
    _shell_folder,  # After the approvals, so that it sees a held call as it was approved.
    _session_hooks,  # After the lease and the store, so that a refused session never starts.
    _server_policies,
    _policy,  # After the approvals, through which it asks a person.
    _ask_every_tool,
    _repeated_failures,
    _check,  # Within the store and the budget, and around the output that it judges.
    _plan,  # Within the check, which judges a plan as it does any answer.
    _credentials,  # Within the store and the budget, so that a change of key is one turn to them.
    _output,
    _idle_timeout,  # Last, so that it times the CLI and no other feature.
)
