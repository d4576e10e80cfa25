"""How a task is declared, and how tasks are put in order. docs/reference.md is the guide."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum, StrEnum, auto
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from daicho.domain.messages import AMENDMENT_ACCEPTED, CANCELLATION_STARTED
from daicho.domain.mistakes import UsageError, expect_time
from daicho.domain.nouns import ORDER, Noun
from daicho.domain.outcomes import Action, Outcome
from daicho.domain.retry import RetryPolicy
from daicho.domain.states import State
from daicho.domain.text import Cause, Pair, Phrase, as_written

if TYPE_CHECKING:
    from pydantic import BaseModel

    from daicho.engine.store.rows import Entry, Operation, Origin
    from daicho.engine.subject import Subject

T = TypeVar("T")


class DeclarationError(ValueError):
    """An application is declared in a way that cannot run. The message gives the remedy."""


class Invariant(StrEnum):
    ONCE = "once"
    IN_ORDER = "in_order"
    NOTHING_SILENT = "nothing_silent"
    BALANCED = "balanced"


Problems = Iterator[tuple[Invariant, str]]


class Client(Protocol):
    def check(self) -> str:
        """Tells `doctor` in a few words that the service answers, or raises. It changes nothing."""


@dataclass(frozen=True, eq=False, slots=True)
class Service:
    """A service is an outside system that tasks call. A parameter of this name is given its client."""

    name: str
    connect: Callable[..., Client]
    """This is called once in a process, with each setting and secret by name. Threads share the client."""
    _: KW_ONLY
    settings: Mapping[str, str] = field(default_factory=dict)
    """This describes each setting, by its name: `a_url` is DAICHO_A_URL."""
    secrets: Mapping[str, str] = field(default_factory=dict)
    optional: Collection[str] = ()
    """These of its settings and secrets may be left unset."""
    fake: Callable[[], Any] | None = None
    """This makes a stand-in for the client, which a `Bench` and `--fake` use."""

    @property
    def required(self) -> list[str]:
        return [name for name in (*self.settings, *self.secrets) if name not in self.optional]


@dataclass(frozen=True, eq=False, slots=True)
class Task:
    """A task is one kind of work, with a queue of its own.

    `effect`, `happened` and `known_as` take a job, and `check` and `erase` take an order. Their other
    parameters name what they need.
    """

    name: str
    """This is also the name of its queue."""
    effect: Callable[..., Outcome]
    _: KW_ONLY
    event: str = ""
    """This outbound event announces its end. For `send-welcome`, the default is `SendWelcomeDone`."""
    words: Pair = ("", "")
    """People see these for it. The default is its name."""
    owner: str = "business"
    """This says who answers for it, as a key of `[owners]` in the organisation's file."""
    uses: Sequence[Service] = ()
    so_far: Pair | None = None
    """Under this heading, a dry run says whether this has happened."""
    may_have_happened: Callable[[Operation], bool] = lambda operation: True
    """This says whether failed attempts can have had the effect. If not, nobody can finish it by hand."""
    rate: float = 20
    """A replay or a resume schedules this many of its messages a second."""
    retry: RetryPolicy = field(default_factory=RetryPolicy)
    repeat_is_safe: bool = True
    """If not, an attempt that may have taken effect without reporting back is in doubt."""
    happened: Callable[..., bool | None] | None = None
    """This settles a doubt: True finishes the operation, False runs it, and None asks a person.

    A task that is safe to repeat is asked only after a restore, and None runs it too.
    """
    may_land_late: bool = True
    """If a request can take effect after its attempt ends, `happened` is asked only after the lease."""
    advice: str | None = None
    """This tells a person how to find out whether an operation in doubt happened."""
    known_as: Callable[..., str | None] | None = None
    """This gives the id by which the other system would know the operation. An entry in doubt shows it."""
    takes_turns_on: str | None = None
    """This names an adapter over Daicho's tables. While that is in use, local attempts run one at a time."""
    skippable: bool = False
    """If this is set, a person may let the subject go on without it."""
    folders: Sequence[str] = ()
    files: Callable[[Any], Iterable[str]] | None = None
    """This gives the names, within `folders`, that it may have written for a subject."""
    check: Callable[..., Problems] | None = None
    """This tells `reconcile` what is wrong with a subject, by the outside system's own records."""
    system: str | None = None
    """This names the system that `check` looks at. The default is the owner's name."""
    erase: Callable[..., Iterable[str]] | None = None
    """This removes the personal data that it has written for a subject, and names what it removed."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise DeclarationError('A task\'s name comes first. Write Task("name", function).')
        # With an order's id and an instance, it must fit the 128 characters of a message id.
        if not re.fullmatch(r"[a-z][a-z0-9-]{0,22}[a-z0-9]", self.name):
            raise DeclarationError(
                f"Name the task {self.name!r} with 2 to 24 small letters, digits and hyphens."
            )
        if not callable(self.effect):
            raise DeclarationError(f"The task {self.name} needs a function. Give it without calling it.")
        if isinstance(self.words, str):
            raise DeclarationError(
                f'Give the words of {self.name} in both languages: words=("English", "日本語").'
            )
        if isinstance(self.folders, str):
            raise DeclarationError(
                f"The folders of {self.name} are a list. Write folders=[...], even for one."
            )
        if not isinstance(self.retry, RetryPolicy) or not all(
            isinstance(time, timedelta)
            for time in (self.retry.first_delay, self.retry.max_delay, self.retry.window)
        ):
            raise DeclarationError(
                f"Give {self.name} a RetryPolicy whose times are timedeltas, "
                "such as retry=RetryPolicy(attempts=3, first_delay=timedelta(seconds=5))."
            )
        if not self.event:
            object.__setattr__(self, "event", f"{self.name.title().replace('-', '')}Done")
        if not any(self.words):
            object.__setattr__(self, "words", (self.name.replace("-", " "), self.name))

    def __str__(self) -> str:
        return self.name

    @property
    def function_name(self) -> str:
        return self.name.replace("-", "_")


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    task: Task
    _: KW_ONLY
    after: Sequence[Task] = ()
    """A task that has the same instance holds up only that instance."""
    before: Sequence[Task] = ()
    """These tasks wait for it, and it runs again for an amendment unless they have all run."""
    each: Callable[[Any], Sequence[str]] | None = None
    """This lists the instances that should exist. One that has run and is no longer listed is undone."""
    when: Callable[[Any], bool] | None = None
    not_before: Callable[[Any], datetime] | None = None
    undo: Task | None = None
    """This runs if the subject is cancelled after any attempt at the task, even one that failed."""
    undo_after: Sequence[Task] = ()
    undo_despite: Callable[[Any], Collection[Task]] = lambda order: ()
    """This lists the tasks of `undo_after` that the undo need not wait for, as the subject now is."""
    undo_also: Callable[[Any], bool] | None = None
    """This says whether the undo is owed although the task was never attempted."""
    reaches: str | None = None
    waits_as: str | None = None
    side: bool = False
    """It holds up neither `completed` nor `cancelled`, and never expires."""
    despite_cancellation: bool = False

    def __post_init__(self) -> None:
        for option, tasks in {
            "after": self.after,
            "before": self.before,
            "undo_after": self.undo_after,
        }.items():
            if not isinstance(tasks, list | tuple) or not all(isinstance(task, Task) for task in tasks):
                raise DeclarationError(
                    f"In the step of {self.task}, {option} is a list of tasks: {option}=[TASK]."
                )
        if self.undo is not None and not isinstance(self.undo, Task):
            raise DeclarationError(
                f'The undo of {self.task} must be a task. Write undo=Task("name", function).'
            )
        if self.before and self.each:
            raise DeclarationError(
                f"{self.task} runs once for each version, since it has `before`. Remove `each`."
            )

    def instances(self, subject: Subject) -> Sequence[str]:
        if (subject.reason and not self.despite_cancellation) or not self.applies_to(subject):
            return ()
        if not self.each:
            return ("",)
        return subject.ask(self._listed, if_erased=[])

    def applies_to(self, subject: Subject) -> bool:
        return not self.when or subject.ask(self.when, if_erased=False)

    def earliest_start(self, subject: Subject) -> datetime | None:
        start = subject.ask(self.not_before, if_erased=None) if self.not_before else None
        expect_time(f"what not_before gives for {self.task}", start)
        return start

    def _listed(self, subject: Subject) -> list[str]:
        listed = self.each(subject) if self.each else ()
        if isinstance(listed, str):
            raise UsageError(f"each must give a list for {self.task}, and not one str")
        return [str(instance) for instance in listed]


class Question(NamedTuple):
    """A person must decide this about an order. Its entry closes by itself once the flow no longer asks."""

    subject: str
    task: str
    cause: str
    reason: str
    actions: tuple[Action, ...]
    recurs: bool = False
    """If so, closing its entry does not end it: only an answer that changes the order does."""


class Answer(NamedTuple):
    """This is what a person has said about an entry."""

    action: Action
    origin: Origin
    reference: str | None = None
    amount: Decimal | None = None
    needless: bool = False
    waive: bool = False


class Next(Enum):
    """This says what becomes of an entry, and of its operation, once the flow has taken in the answer."""

    CLOSE = auto()
    SKIP = auto()
    """The entry closes, and the operation has had no effect."""
    RUN_AGAIN = auto()


class Application(Protocol):
    """This is as much of an `App` as the code that has only a flow or a subject needs."""

    model: type[BaseModel]
    key: str
    version: str | None
    noun: Noun
    services: tuple[Service, ...]
    causes: tuple[Cause, ...]
    shown: tuple[str, ...]
    find_by: tuple[str, ...]

    def part(self, base: type[T]) -> type[T]: ...


class Flow:
    """A flow has the steps, each after those that it waits for."""

    app: Application
    """It is set once an application has bound the flow."""

    def __init__(
        self,
        *listed: Step,
        cancelling_needs_approval: Callable[[Any], bool] = lambda order: False,
        why_cancelling_needs_approval: str = Phrase("too much has happened to undo it unasked"),
        conclusions: Sequence[Callable[[Any], None]] = (),
        questions: Sequence[Callable[[Any], Iterable[Question]]] = (),
        answers: Sequence[Callable[[Any, Entry, Answer], Next | None]] = (),
        expected_by: Callable[[Any], datetime | None] = lambda order: None,
    ) -> None:
        """After each change to a subject with news, `conclusions` add the facts that follow from it, and
        `questions` are asked about the rest. `answers` are offered each approval, resolution and discard,
        and return None for an entry that is not theirs.
        A completed order is overdue at `expected_by`.
        """
        self.model: type[BaseModel] | None = None
        self.noun = ORDER
        self.causes: Mapping[str, Cause] = {}
        self.why_cancelling_needs_approval = as_written(why_cancelling_needs_approval)
        self.cancelling_needs_approval = cancelling_needs_approval
        self.conclusions = conclusions
        self.questions = questions
        self.answers = answers
        self.expected_by = expected_by
        self._arrange(listed)

    def with_steps(self, *added: Step) -> Flow:
        flow = copy(self)
        flow._arrange((*self._listed, *added))
        return flow

    def for_application(self, app: Application) -> Flow:
        flow = copy(self)
        flow.app, flow.model, flow.noun = app, app.model, app.noun
        flow.causes = {cause: cause for cause in app.causes}
        flow.services = self.services | {service.name: service for service in app.services}
        return flow

    def _arrange(self, listed: Sequence[Step]) -> None:
        if strangers := [
            step for step in listed if not isinstance(step, Step) or not isinstance(step.task, Task)
        ]:
            raise DeclarationError(
                f"A flow is made of steps, and {strangers[0]!s} is none. Write Step(Task(...))."
            )
        self._listed = tuple(listed)
        self.steps = steps = _with_guards_in_place(listed)
        self.guards = {
            step.task.name: [guard.task for guard in listed if step.task in guard.before] for step in steps
        }
        declared = [step.task for step in steps] + [step.undo for step in steps if step.undo]
        self.tasks: Mapping[str, Task] = {task.name: task for task in declared}
        self.services = {service.name: service for task in declared for service in task.uses}
        self.step_of = {task.name: step for step in steps for task in (step.task, step.undo) if task}
        self.undoes = {step.undo.name: step.task.name for step in steps if step.undo}
        """For each undo, this has the task that it undoes."""
        if len(self.tasks) < len(declared):
            raise DeclarationError("Each task may stand in the flow only once, and needs a name of its own.")
        for number, step in enumerate(steps):
            if early := set(step.after).difference(declared[:number]):
                raise DeclarationError(f"Put {early.pop()} before {step.task}, which waits for it.")
            if missing := set(step.undo_after).difference(declared):
                raise DeclarationError(f"{step.undo} waits for {missing.pop()}, which is not in the flow.")

    @property
    def accepted_event(self) -> str:
        return f"{self.noun.one.title().replace(' ', '')}Accepted"

    @property
    def waiting_event(self) -> str:
        return f"{self.noun.one.title().replace(' ', '')}Waiting"

    @property
    def states(self) -> tuple[str, ...]:
        """Returns the states in the order in which a subject reaches them."""
        on_the_way = (state for step in self.steps for state in (step.waits_as, step.reaches) if state)
        return tuple(
            dict.fromkeys(
                map(str, (State.ACCEPTED, *on_the_way, State.COMPLETED, State.CANCELLING, State.CANCELLED))
            )
        )

    @property
    def events(self) -> tuple[str, ...]:
        own = (self.accepted_event, AMENDMENT_ACCEPTED, self.waiting_event, CANCELLATION_STARTED)
        return (*own, *(task.event for task in self.tasks.values()))

    @property
    def folders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(folder for task in self.tasks.values() for folder in task.folders))

    def is_main(self, task: str) -> bool:
        """Says whether the subject's state waits for this task."""
        return task in self.step_of and not self.step_of[task].side

    def moves_forward(self, task: str) -> bool:
        """Says whether this task is on the subject's way to `completed`."""
        return self.is_main(task) and task not in self.undoes


def _with_guards_in_place(listed: Sequence[Step]) -> tuple[Step, ...]:
    """Puts each step that has `before` ahead of the steps that it guards, and makes them wait for it."""
    steps = list(listed)
    for task in (step.task for step in listed if step.before):
        guard = next(step for step in steps if step.task is task)
        if missing := set(guard.before).difference(step.task for step in steps):
            raise DeclarationError(f"{task} comes before {missing.pop()}, which is no step of the flow.")
        guarded = [step for step in steps if step.task in guard.before]
        place = min(map(steps.index, (guard, *guarded)))
        steps.remove(guard)
        steps.insert(place, replace(guard, before=(), each=partial(_version_to_guard, task, guarded)))
        steps = [replace(step, after=(*step.after, task)) if step in guarded else step for step in steps]
    return tuple(steps)


def _version_to_guard(task: Task, guarded: Sequence[Step], subject: Subject) -> list[str]:
    if all(subject.is_done(step.task, instance) for step in guarded for instance in step.instances(subject)):
        return [operation.instance for operation in subject.operations_of(task) if operation.started_at][-1:]
    return [f"v{subject.version}"]
