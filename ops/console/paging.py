"""One page of a long list."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from flask import request

PAGE_SIZE = 50

T = TypeVar("T")


class Page(Generic[T]):
    def __init__(self, everything: Sequence[T], size: int = PAGE_SIZE) -> None:
        """The page that the request asks for, or the nearest that there is."""
        self.total = len(everything)
        self.last = max(1, -(-self.total // size))
        self.number = min(max(1, request.args.get("page", 1, type=int)), self.last)
        self.start = (self.number - 1) * size
        self.items = everything[self.start : self.start + size]
