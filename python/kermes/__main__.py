"""The `kermes` command, which is a native program."""

import os
import sys

from kermes import _NATIVE


def main() -> None:
    if sys.argv[1:2] == ["doctor"]:
        from kermes import _frameworks  # Slow to import, for the other subcommands.

        os.environ["_KERMES_FRAMEWORKS"] = _frameworks.report()
    os.execv(_NATIVE / "bin" / "kermes", ["kermes", *sys.argv[1:]])


if __name__ == "__main__":
    main()
