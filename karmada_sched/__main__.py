"""The command. It is ready for Ctrl-C before it imports anything slow.

The process is ours here, so this is the place to set it up. The library leaves its host's alone.
"""

import gc
import os
import signal
import sys

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000
"""At Python's 700, what one request or decision makes lives to be walked again and again."""


def _stop(*_: object) -> None:
    # An exception would not do: some libraries turn it into an error of their own as they load.
    os.write(2, b"error: interrupted\n")
    os._exit(128 + signal.SIGINT)


def main() -> None:
    """Run the command line."""
    usual = signal.signal(signal.SIGINT, _stop)
    # NumPy would start a thread for each core, to spin idle: we multiply no large matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))
    gc.disable()  # what is imported lives to the end, so the collector need never walk it
    from karmada_sched.cli import main as command_line
    from karmada_sched.cli.commands import import_for

    if sys.argv[1:]:
        import_for(sys.argv[1])
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    gc.enable()
    signal.signal(signal.SIGINT, usual)
    command_line.main()


if __name__ == "__main__":
    main()
