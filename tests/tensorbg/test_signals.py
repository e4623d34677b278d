"""A signal ends a command with a `KeyboardInterrupt`, wherever it finds the main thread."""

import ctypes
import signal
import time

import pytest

from tensorbg.cli.process import stopping_on_signals, stopping_signal

BOTH = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])


@pytest.fixture(autouse=True)
def ctrl_c_is_heeded():
    """A shell starts its background jobs with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@BOTH
def test_a_signal_during_a_callback_from_c_is_not_lost(number, capsys):
    with pytest.raises(KeyboardInterrupt) as stop, stopping_on_signals():
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(number))()
        time.sleep(30)
    assert stopping_signal(stop.value) == number
    assert not capsys.readouterr().err


@BOTH
def test_a_signal_that_a_library_turns_into_another_error(number):
    with pytest.raises(KeyboardInterrupt) as stop, stopping_on_signals():
        try:
            signal.raise_signal(number)
        except BaseException as error:
            raise ImportError("initialization failed") from error
    assert stopping_signal(stop.value) == number


def test_a_repeated_sigterm_lets_the_clean_up_finish():
    finished = []
    with pytest.raises(KeyboardInterrupt), stopping_on_signals():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)
            finished.append(True)
    assert finished
