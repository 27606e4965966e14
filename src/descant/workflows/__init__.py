"""What a user asks for, a module each."""

from collections.abc import Callable

#: Called with what is being done, the steps finished and the steps in all.
Progress = Callable[[str, int, int], None]
