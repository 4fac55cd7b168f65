"""Make empty stand-ins for the ROCm 7 libraries that AMD's JAX plugin links, so that it loads.

    python rocm_stand_ins.py SITE_PACKAGES DIR

Every function in them fails. That is enough to compile for an absent card, and to do nothing else.
"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

plugin = next(Path(sys.argv[1]).rglob("xla_rocm_plugin.so"))
folder = Path(sys.argv[2])
folder.mkdir(exist_ok=True)
ROCM = r"(?i)hip|roc(?!essor)|miopen|[nr]ccl|rsmi"


def output(*command: str) -> str:
    return subprocess.check_output([*command, plugin], text=True)


versions = defaultdict(list)
for name, version in re.findall(r" U (\w+)@?(\S*)", output("nm", "-D", "--undefined-only")):
    if re.search(ROCM, name) and not version.startswith(("GLIBC", "CXXABI", "GCC")):
        versions[version].append(name)
for library in re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d")):
    if not re.search(ROCM, library):
        continue
    # A symbol with no version may be in any of them.
    prefix = {"libamdhip64": "hip_", "libMIOpen": "MIOPEN"}.get(library.split(".")[0])
    own = {v: names for v, names in versions.items() if (v.startswith(prefix) if prefix else not v)}
    source = "".join(f"int {name}() {{ return 1; }}\n" for names in own.values() for name in names)
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / library]
    if prefix:
        script = "".join(f"{v} {{ {'; '.join(names)}; }};\n" for v, names in own.items())
        (folder / "versions").write_text(script)
        command.append(f"-Wl,--version-script={folder / 'versions'}")
    subprocess.run([*command, f"-Wl,-soname,{library}"], input=source, text=True, check=True)
