"""Runs the `tilebound` command, which the package carries."""

import os
import signal
import sys


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    command = os.path.join(os.path.dirname(__file__), "bin", "tilebound")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
