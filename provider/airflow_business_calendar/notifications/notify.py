"""Any Airflow notifier as a channel for a feed's incidents."""

from __future__ import annotations

import copy
import html
import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from airflow.sdk import BaseNotifier
from jinja2.sandbox import SandboxedEnvironment

from airflow_business_calendar.alerts import DeliveryError
from airflow_business_calendar.alerts.decision import EventKind
from airflow_business_calendar.alerts.wording import AlertEvent
from airflow_business_calendar.feeds import CompletenessReport
from airflow_business_calendar.notifications.base import REMIND_EVERY, GateNotifier
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.stored.incidents import digest

if TYPE_CHECKING:
    from airflow.sdk import Context

NotifierArgument: TypeAlias = BaseNotifier | Sequence[BaseNotifier] | None

# Left out, a mail's subject and body would be Airflow's own, which speak of a task and not of the gap.
_MAIL_DEFAULTS = {"subject": "{{ gap.summary }}", "html_content": "<pre>{{ gap.text }}</pre>"}


@dataclass(frozen=True, kw_only=True)
class Gap:
    """What a notifier's templates get as ``gap``."""

    key: str
    feed: str
    days: list[date]
    summary: str
    text: str
    url: str
    report: CompletenessReport | None


class Notify(GateNotifier):
    """Calls Airflow notifiers, such as those for mail or PagerDuty, when an incident opens and when it ends.

    Their templates get ``gap``, with ``feed``, ``days``, ``summary`` (one line), ``text``, ``url``, ``report`` and
    ``key``, which is the same throughout an incident. A notifier that fails stops neither the others nor the task, and
    is called again by the feed's next check.

    :param on_gap: A notifier, or a list of them, for data that is missing.
    :param on_resolved: The same, for the end of a gap or of a failed check.
    :param on_error: The same, for a check that could not run. Left out, it is ``on_gap``; ``[]`` is nobody.
    :param remind_every: How often to call ``on_gap`` or ``on_error`` again while the incident is open. None is never.
    :param after: Call nobody until a gap is this overdue, or checks have failed for this long.

    >>> from airflow.sdk import BaseNotifier
    >>> class Print(BaseNotifier):
    ...     def notify(self, context):
    ...         print(context["gap"].summary)
    >>> notify = Notify(on_gap=Print(), on_resolved=Print())
    >>> gate = PartitionCompletenessSensor(task_id="wait", key_pattern="s3://exports/%Y-%m-%d/%H/", notifier=notify)
    """

    def __init__(
        self,
        on_gap: NotifierArgument = None,
        on_resolved: NotifierArgument = None,
        on_error: NotifierArgument = None,
        *,
        remind_every: timedelta | None = REMIND_EVERY,
        after: timedelta | None = None,
    ) -> None:
        super().__init__(remind_every, after)
        self._notifiers = {
            "on_gap": _by_name(on_gap, "on_gap"),
            "on_error": _by_name(on_gap if on_error is None else on_error, "on_error"),
            "on_resolved": _by_name(on_resolved, "on_resolved"),
        }
        if not (self._notifiers["on_gap"] or self._notifiers["on_error"]):
            raise ValueError(
                "Notify has no on_gap and no on_error, so no incident would open and nobody would be called. "
                "Give on_gap= a notifier, such as SmtpNotifier(to='data@example.com')."
            )

    def __repr__(self) -> str:
        # Airflow stores this text for default_args, where an address would make a new DAG version on each parse.
        arguments = [f"{argument}={list(names)}" for argument, names in self._notifiers.items() if names]
        return f"Notify({', '.join([*arguments, *self._timing()])})"

    def _channel(self, context: Context) -> _NotifierChannel:
        return _NotifierChannel(self._notifiers, context)


def as_notifiers(notifier: NotifierArgument) -> list[GateNotifier]:
    """A gate's ``notifier=`` as a list. A bare Airflow notifier stands for ``Notify(on_gap=it)``."""
    return [it if isinstance(it, GateNotifier) else Notify(on_gap=it) for it in _as_list(notifier, "notifier")]


@dataclass(frozen=True)
class _NotifierChannel:
    """A recipient is one notifier. All share a feed's incidents, so each is called once, and all get the same key."""

    notifiers: Mapping[str, Mapping[str, BaseNotifier]]
    context: Context

    destination = "notifiers"

    def subscribers(self, *, failed_check: bool) -> Sequence[str]:
        return list(self.notifiers["on_error" if failed_check else "on_gap"])

    def recipients(self, kind: EventKind, subscribed: Collection[str]) -> Sequence[str]:
        own = [name for name in subscribed if name in self.notifiers["on_gap"] or name in self.notifiers["on_error"]]
        if kind is EventKind.RESOLVED and own:
            return list(self.notifiers["on_resolved"])
        return own if kind.pings else []

    def deliver(self, event: AlertEvent, recipient: str) -> None:
        notifier = next(notifiers[recipient] for notifiers in self.notifiers.values() if recipient in notifiers)
        text = event.news or event.status
        gap = Gap(
            key=event.key,
            feed=event.feed,
            days=list(event.days),
            summary=text.title,
            text=text.plain(),
            url=text.url,
            report=event.report,
        )
        try:
            _call(notifier, self.context, gap)
        except Exception as error:
            # A webhook's URL is its secret, and HTTP libraries quote it, or its path, in their errors.
            problem = re.sub(r"\S*/\S*", "<url>", safe_text(str(error)))
            raise DeliveryError(f"{recipient} raised {type(error).__name__}: {problem}") from None


def _without_mentions(text: str) -> str:
    """An invisible word joiner keeps a chat from taking ``@here`` in a key for a ping."""
    return re.sub(r"(?<!\w)@(?=[\w!&])|@(?=here|channel|everyone)", "@\N{WORD JOINER}", text)


_CHAT_ESCAPES: dict[str, Callable[[str], str]] = {
    "airflow.providers.slack.": lambda text: _without_mentions(html.escape(text, quote=False)),
    "airflow.providers.discord.": _without_mentions,
}


def _call(original: BaseNotifier, context: Context, gap: Gap) -> None:
    # Rendering changes a notifier in place, and a second rendering would evaluate the text that the first put in.
    notifier = copy.copy(original)
    fields = {name: getattr(notifier, name) for name in notifier.template_fields}
    if fields.keys() >= _MAIL_DEFAULTS.keys():
        fields |= {name: default for name, default in _MAIL_DEFAULTS.items() if fields[name] is None}
    for name, value in fields.items():
        is_html = "html" in name or (name == "body" and getattr(notifier, "body_format", None) == "html")
        setattr(notifier, name, _HtmlTemplate(value, notifier) if is_html and isinstance(value, str) else value)
    for package, as_plain_text in _CHAT_ESCAPES.items():
        if any(cls.__module__.startswith(package) for cls in type(notifier).__mro__):
            feed, summary, text = map(as_plain_text, (gap.feed, gap.summary, gap.text))
            gap = replace(gap, feed=feed, summary=summary, text=text)

    # These are the steps of BaseNotifier.__call__, which on Airflow 3.0 swallows a failure.
    call_context = cast("Context", {"dag": None, **context, **fields, "gap": gap})
    notifier.render_template_fields(call_context)
    notifier.notify(call_context)


@dataclass(frozen=True)
class _HtmlTemplate:
    """A template whose values are escaped. Airflow calls ``resolve`` in place of rendering it."""

    template: str
    notifier: BaseNotifier

    def resolve(self, context: Mapping[str, Any]) -> str:
        usual = self.notifier.get_template_env(dag=context.get("dag"))
        # Not an overlay of the DAG's environment: one that renders to native types ignores autoescape.
        escaping = SandboxedEnvironment(autoescape=True, loader=usual.loader, undefined=usual.undefined)
        escaping.globals.update(usual.globals)
        escaping.filters.update(usual.filters)
        is_file = self.template.endswith(tuple(self.notifier.template_ext))
        return (escaping.get_template if is_file else escaping.from_string)(self.template).render(context)


def _by_name(notifiers: NotifierArgument, argument: str) -> dict[str, BaseNotifier]:
    given = _as_list(notifiers, argument)
    for item in given:
        if isinstance(item, GateNotifier):
            raise ValueError(
                f"{argument} has {item!r}, which follows incidents by itself. "
                "Give it to the gate beside Notify, as notifier=[it, Notify(...)]."
            )
    # Copies, since the same notifier may also serve as a callback, which renders it in place.
    return {_name_of(item): copy.copy(item) for item in given}


def _name_of(notifier: BaseNotifier) -> str:
    """Its class and a digest of its unrendered arguments: the same in every DAG and process, and free of secrets."""

    def plain(value: object) -> object:
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        return re.sub(r" at 0x[0-9a-f]+", "", repr(value))

    # Airflow names a DAG file's module after its path, so the module is left out.
    ignored = ("context", "_log", "hook")
    arguments = {name: value for name, value in sorted(vars(notifier).items()) if not name.startswith(ignored)}
    return f"{type(notifier).__qualname__}-{digest(json.dumps(arguments, default=plain, skipkeys=True))[:12]}"


def _as_list(notifiers: Any, argument: str) -> list[BaseNotifier]:
    given = list(notifiers) if isinstance(notifiers, list | tuple) else [] if notifiers is None else [notifiers]
    for item in given:
        if not isinstance(item, BaseNotifier):
            raise ValueError(
                f"{argument} has {item!r}, which is not an Airflow notifier. Give an instance of a BaseNotifier, "
                "such as SmtpNotifier(to='data@example.com'). A function goes in on_failure_callback=."
            )
    return given
