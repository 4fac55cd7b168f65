"""Copy UCX's core, which has its TCP transport, into one relocatable folder."""

import argparse
import shutil
from pathlib import Path

from bundle_rocr import bundle, replace_path

# UCX acts on these as it is loaded, before any call could set them. It must leave the process's
# signal handlers and its malloc alone, and load no module that was built for another copy.
SETTINGS = """\
UCX_DEBUG_SIGNO=0
UCX_HANDLE_ERRORS=none
UCX_MEM_EVENTS=n
UCX_MODULES=none
UCX_RCACHE_ENABLE=n
UCX_VFS_ENABLE=n
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolchain", type=Path)
    parser.add_argument("ucx", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    shutil.rmtree(arguments.folder, ignore_errors=True)
    libraries, settings = arguments.folder / "lib", arguments.folder / "etc" / "ucx"
    libraries.mkdir(parents=True)
    settings.mkdir(parents=True)
    (settings / "ucx.conf").write_text(SETTINGS)
    bundle("libucp.so.0", arguments.ucx, libraries, arguments.toolchain / "bin")
    for library in libraries.iterdir():
        for searched in ("etc/ucx", "lib/ucx"):
            replace_path(library, arguments.ucx / searched, Path("/dev/null"))


if __name__ == "__main__":
    main()
