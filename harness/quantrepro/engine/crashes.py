"""Naming a crash by its POSIX signal on every platform, as `Crashes` does."""

import re
import signal

_FAULT = 0xC0000000
"""Windows ends a process that crashed with the code of its exception, and those start here."""
_EXCEPTIONS = {
    0x80000002: "SIGBUS",  # misaligned data
    0x80000003: "SIGTRAP",  # a breakpoint
    0xC0000005: "SIGSEGV",  # an access violation
    0xC0000006: "SIGBUS",  # a page of a mapped file cannot be read
    0xC000001D: "SIGILL",
    0xC000008C: "SIGSEGV",  # array bounds
    **dict.fromkeys(range(0xC000008D, 0xC0000096), "SIGFPE"),
    0xC0000096: "SIGILL",  # a privileged instruction
    0xC00000FD: "SIGSEGV",  # a stack overflow
    0xC0000374: "SIGABRT",  # a corrupt heap, for which glibc aborts
    0xC0000409: "SIGABRT",  # abort(), or a failed check of the stack
    0xC0000602: "SIGABRT",  # RaiseFailFastException()
    0xE06D7363: "SIGABRT",  # a C++ exception that nothing caught
}
_NO_MEMORY = "it ran out of memory"
_FROM_OUTSIDE = {
    0xC0000017: _NO_MEMORY,
    0xC000012D: _NO_MEMORY,
    0xC0000135: "Windows did not find a DLL that it needs",
    0xC000013A: "it was interrupted from outside",
    0xC0000142: "Windows could not start a DLL that it needs",
}
_ABORTED = 3
"""The status with which Windows' C library ends a process for a signal that it raised itself."""
_REPORTED = {
    "Fatal Python error: Segmentation": "SIGSEGV",
    "Fatal Python error: Aborted": "SIGABRT",
    "Fatal Python error: Bus": "SIGBUS",
    "Fatal Python error: Illegal": "SIGILL",
    "Fatal Python error: Floating": "SIGFPE",
    "Windows fatal exception: access violation": "SIGSEGV",
    "Windows fatal exception: stack overflow": "SIGSEGV",
    "Windows fatal exception: page error": "SIGBUS",
    "Windows fatal exception: int divide": "SIGFPE",
    "Windows fatal exception: code 0xc000001d": "SIGILL",
}


def signal_of(status: int, stderr: str) -> str | None:
    """Return the signal that an exit status stands for. Windows' codes may come as negative."""
    code = status % 2**32
    if -status in range(1, 128):
        return {member.value: member.name for member in signal.Signals}.get(-status, str(-status))
    if status == _ABORTED:  # which a program may also exit with
        return reported_signal(stderr)
    return _EXCEPTIONS.get(code) or (
        f"exception 0x{code:X}" if code >> 16 == _FAULT >> 16 else None
    )


def outside_cause(status: int) -> str | None:
    """Return what ended a process, if that was the system's doing and not the release's."""
    if status == -9:
        return "it was killed from outside, most likely for want of memory"
    return _FROM_OUTSIDE.get(status % 2**32)


def reported_signal(stderr: str) -> str | None:
    """Return the first signal that `faulthandler` reported, which it does for a child too."""
    found = re.search("|".join(_REPORTED), stderr)
    return _REPORTED[found[0]] if found else None
