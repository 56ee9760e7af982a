"""Ctrl-C, SIGTERM and SIGHUP: each ends the command, at any moment, with no traceback."""

import signal
import sys

STATUS = 130
_RETRY_SECONDS = 0.01


def accept() -> None:
    early: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: early.append(number))
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _retry_if_lost
    # Its native part crashes the process if an import of its own is interrupted.
    import msgspec  # noqa: F401

    signal.signal(signal.SIGINT, signal.default_int_handler)
    if early:
        raise KeyboardInterrupt


def _interrupt(*_: object) -> None:
    signal.raise_signal(signal.SIGINT)


def _retry_if_lost(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an interruption that lands in a finalizer, as some do during imports."""
    if unraisable.exc_type is KeyboardInterrupt:
        import threading

        threading.Timer(_RETRY_SECONDS, _interrupt).start()
    else:
        sys.__unraisablehook__(unraisable)


def caused(error: BaseException | None) -> bool:
    """An interruption comes out of some places as another error, such as a failed import."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def refuse() -> None:
    """For the end of a run, when what is left is killing processes and removing folders."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Tasks that an interruption left half done would complain as they are collected.
    sys.unraisablehook = lambda _: None
    if logging := sys.modules.get("logging"):
        logging.disable()
    if warnings := sys.modules.get("warnings"):
        warnings.simplefilter("ignore")
