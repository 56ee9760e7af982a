"""Ctrl-C, SIGTERM and SIGHUP: each ends the command, at any moment, with no traceback.

The first one cancels the task of `run`, so that it can wind up. Any other raises
`KeyboardInterrupt`, but only below `outcome_of`, which is sure to catch it. The handlers of Python
and of asyncio would also raise in the code that deals with the one before.
"""

from __future__ import annotations

import _thread
import signal
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Task
    from collections.abc import Callable, Coroutine
    from types import FrameType
    from typing import Any, TypeVar

    T = TypeVar("T")

STATUS = 130
# A wrapper may pass on the signal that the terminal has sent to both of us. That is one Ctrl-C.
_ECHO_SECONDS = 0.2

_deaf_until = 0.0
_cancellable: list[Task[Any]] = []


def outcome_of(work: Callable[[], int]) -> int | None:
    """The status that `work` gives, or None if it is interrupted. Later signals are ignored."""
    try:
        status = _interruptibly(work)
    except KeyboardInterrupt:
        status = None
    refuse()
    return status


def _interruptibly(work: Callable[[], int]) -> int:
    early: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: early.append(number))
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _send_interrupt)
    sys.unraisablehook = _retry_if_lost
    # Its native part crashes the process if an import of its own is interrupted.
    import msgspec  # noqa: F401

    signal.signal(signal.SIGINT, _on_interrupt)
    if early:
        raise KeyboardInterrupt
    return work()


def run(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run` for a command."""
    import asyncio

    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)
        _cancellable.append(task)
        try:
            return loop.run_until_complete(task)
        except asyncio.CancelledError:
            if _cancellable:
                raise
            raise KeyboardInterrupt from None
        except KeyboardInterrupt:
            _hush()
            raise
        finally:
            _cancellable.clear()


def _on_interrupt(_number: int, frame: FrameType | None) -> None:
    global _deaf_until
    now = time.monotonic()
    if now < _deaf_until:
        return
    _deaf_until = now + _ECHO_SECONDS
    while frame and frame.f_code is not _interruptibly.__code__:
        frame = frame.f_back
    if frame is None:
        return
    if _cancellable and not (task := _cancellable.pop()).done():
        task.cancel()
        task.get_loop().call_soon_threadsafe(lambda: None)  # Wakes the loop.
    else:
        raise KeyboardInterrupt


def _send_interrupt(*_: object) -> None:
    signal.raise_signal(signal.SIGINT)


def _interrupt_soon() -> None:
    time.sleep(_ECHO_SECONDS)
    _send_interrupt()


def _retry_if_lost(unraisable: sys.UnraisableHookArgs) -> None:
    """Python drops an interruption that lands in a finalizer, as some do during imports."""
    if unraisable.exc_type is KeyboardInterrupt:
        # Not `threading`: that may be the very module that is half imported.
        _thread.start_new_thread(_interrupt_soon, ())
    elif not _deaf_until:
        sys.__unraisablehook__(unraisable)


def caused(error: BaseException | None) -> bool:
    """An interruption comes out of some places as another error, such as a failed import."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def refuse() -> None:
    """For the end of a run, when what is left is killing processes and removing folders."""
    sys.unraisablehook = lambda _: None
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _hush()


def _hush() -> None:
    """Tasks that an interruption left half done would complain as they are collected."""
    if logging := sys.modules.get("logging"):
        logging.disable()
    if warnings := sys.modules.get("warnings"):
        warnings.simplefilter("ignore")
