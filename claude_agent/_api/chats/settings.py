"""The arguments of `Chats`, and what it makes of them: a store, contexts, and a CLI's options."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from ..._backends import backend_for
from ..._base.calls import accepts, call
from ..._base.errors import Issue, OptionsValidationError, invalid
from ..._base.fields import Count, Limit, Seconds
from ..._base.json import dumps, loads
from ..._base.models import Given
from ..._options.options import Options
from ..._records.chats import ChatStore, has_chats
from ...stores import InMemorySessionStore
from ..assemble import Plan

OptionsFor = Callable[[str, Any], Options | Awaitable[Options]]

_NAME_A_SESSION = ("resume", "continue_conversation", "fork_session", "session_id")
_Wait = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class Limits(Given):
    max_live: Limit
    max_idle: _Wait
    max_queued: Count
    answer_timeout: Seconds
    keep_events: Seconds
    drain: _Wait


class Settings:
    def __init__(
        self, options: Options | OptionsFor | None, store: object, context_type: Any, limits: Limits
    ) -> None:
        self.limits = limits
        self._options = Options() if options is None else options
        if isinstance(self._options, Options):
            store = self._options.session_store if store is None else store
        elif not callable(options) or not accepts(options, 2):
            raise invalid("options", "expected Options, or a function of chat_id and context")
        self.is_store_private = store is None
        """If so, no other worker can ever run what this one leaves in a queue."""
        store = InMemorySessionStore() if store is None else store
        if not has_chats(store):
            raise invalid(
                "store",
                f"{type(store).__name__} is not a ChatStore, so it cannot hold chats; use the "
                "store for SQLite, PostgreSQL, Redis or memory",
            )
        self.store: ChatStore = store
        if isinstance(self._options, Options):
            Plan(self._for_chats(self._options))
        try:
            self._adapter = None if context_type is None else TypeAdapter[Any](context_type)
        except Exception as error:
            raise invalid("context_type", f"pydantic cannot read or write it: {error}") from None

    @property
    def options_vary(self) -> bool:
        """Whether they may depend on the context."""
        return not isinstance(self._options, Options)

    async def options_for(self, chat_id: str, context: object) -> Options:
        options = self._options
        if not isinstance(options, Options):
            options = await call(options, chat_id, context)
        if not isinstance(options, Options):
            raise invalid("options", f"the function returned {type(options).__name__}, not Options")
        return self._for_chats(options)

    def dump_context(self, context: object) -> Any:
        """The context as JSON. It is refused unless another worker would get back its equal."""
        try:
            plain = context
            if self._adapter is not None and context is not None:
                plain = self._adapter.dump_python(
                    context, mode="json", by_alias=True, round_trip=True, warnings="error"
                )
            plain = loads(dumps(plain).encode())
            if self.load_context(plain) == context:
                return plain
        except (TypeError, ValueError):
            pass  # The error's text may quote the value.
        raise invalid(
            "context",
            f"it goes to the chat's worker as JSON, and this {type(context).__name__} would not "
            "come back the same; pass plain JSON, such as an id, or name its class as context_type",
        )

    def load_context(self, plain: Any) -> Any:
        text = dumps(plain).encode()  # A copy, which tools are free to change.
        if self._adapter is None or plain is None:
            return loads(text)
        return self._adapter.validate_json(text)

    def _for_chats(self, options: Options) -> Options:
        issues = [
            Issue(f"options.{name}", "each chat has a session of its own, so leave this out")
            for name in _NAME_A_SESSION
            if getattr(options, name)
        ]
        if options.session_store not in (None, self.store):
            issues.append(Issue("options.session_store", "must be the store of the chats"))
        defaults: dict[str, Any] = {"include_partial_messages": True}
        if backend_for(options.backend).transcripts() is not None:
            options = options._with(session_store=self.store)
            # After a crash the model should know what its tools have done, as the people do.
            defaults["session_store_flush"] = "eager"
            # A copy in the CLI's own files would outlive `delete`.
            defaults["persist_session"] = options.spawn is not None
            # A subagent's events and requests reach people only while its turn is open.
            defaults["wait_for_background_agents"] = True
        elif not options.persist_session:
            issues.append(Issue("options.persist_session", "this backend resumes from its files"))
        if issues:
            raise OptionsValidationError(issues)
        unset = defaults.keys() - options.model_fields_set
        return options._with(**{name: defaults[name] for name in unset})
