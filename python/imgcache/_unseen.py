"""Refuses writes that nobody could see: those to an object that ends with the statement."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._errors import InvalidArgument

STORE_IT = "to change a stack, write `image = stack[i]`, change `image`, and then `stack[i] = image`"


def _references(thing: object) -> int:
    return sys.getrefcount(thing)


class _Probe:
    """Counts the references that a temporary has, which depend on Python's version."""

    def call(self, counts: list[int]) -> None:
        counts.append(_references(self))

    def __setitem__(self, _: int, counts: list[int]) -> None:
        counts.append(_references(self))


_OF_TEMPORARY: list[int] = []  # in a call, and in an assignment
_Probe().call(_OF_TEMPORARY)
_Probe()[0] = _OF_TEMPORARY


def is_temporary(thing: object, *, assigned: bool = False) -> bool:
    """Whether only the present call holds `thing`. The function that the user called must ask, and at once.

    Args:
        assigned: That function is a setter, or __setitem__().
    """
    if sys.getrefcount(thing) > _OF_TEMPORARY[assigned]:
        return False
    # From Python 3.14, passing a local variable does not count as a reference.
    caller = sys._getframe(1).f_back
    names = [] if caller is None else [*caller.f_locals.values(), *caller.f_globals.values()]
    return id(thing) not in map(id, names)


@dataclass
class Loop:
    """Knows whether an image that a loop over a stack gave was written and then dropped unseen."""

    lost_a_write: bool = False

    def check(self) -> None:
        if self.lost_a_write:
            raise InvalidArgument(
                f"the loop changed an image and dropped it, which leaves the stack as it was; {STORE_IT}"
            )


def refusing_temporaries(kind: type[Any], methods: str, message: str) -> type[Any]:
    """A subclass of dict or list whose `methods` raise an error for a temporary."""

    def checked(name: str) -> Callable[..., Any]:
        change = getattr(kind, name)

        def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if is_temporary(self, assigned=name.startswith("__")):
                raise InvalidArgument(message)
            return change(self, *arguments, **keywords)

        return method

    members: dict[str, Any] = {name: checked(name) for name in methods.split()}
    return type(kind.__name__, (kind,), members | {"__reduce__": lambda self: (kind, (kind(self),))})
