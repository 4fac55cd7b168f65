"""Copy ROCr and the libraries that it needs from the toolchain into one relocatable folder.

The dependencies get private names. Otherwise the loader would reuse whichever copy the process
has loaded already, and a distribution's libstdc++ is often too old for this build of ROCr.
"""

import argparse
import shutil
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

ROCR = "libhsa-runtime64.so.1"
CARD_NAMES = "share/libdrm/amdgpu.ids"
SHT_DYNSYM, STB_GLOBAL, STB_GNU_UNIQUE = 11, 1, 10
SHT_GNU_VERDEF, SHT_GNU_VERNEED = 0x6FFFFFFD, 0x6FFFFFFE
# Each is as long as the prefix that it replaces.
PRIVATE_VERSIONS = {b"GLIBCXX_": b"KRMSCXX_", b"CXXABI_": b"KRMABI_"}


def private_name(library: str) -> str:
    return library if library == ROCR else library.replace(".so", "-kermes.so", 1)


def run(tool: Path, *arguments: str | Path) -> str:
    return subprocess.run([tool, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def replace_path(library: Path, installed: Path, instead: Path) -> None:
    """For a library that reads files from the prefix that it was installed in."""
    padded = bytes(instead).ljust(len(bytes(installed)), b"\0")
    library.write_bytes(library.read_bytes().replace(bytes(installed), padded))


def sections(elf: bytearray) -> list[tuple[int, ...]]:
    """For each: its kind, start and size, the section that it links to, and its entries' size."""
    table, entry_size, count = struct.unpack_from("<Q10xHH", elf, 0x28)
    headers = range(table, table + count * entry_size, entry_size)
    return [struct.unpack_from("<4xI16xQQI12xQ", elf, header) for header in headers]


def keep_symbols_private(library: Path) -> None:
    """The loader shares a "unique" symbol across the process, whatever its library is called.

    Two copies of libstdc++ would share the numbers of their locale facets, but not the tables
    that those index, and ROCr would crash when it first formats a number.
    """
    elf = bytearray(library.read_bytes())
    for kind, start, size, _, symbol_size in sections(elf):
        if kind == SHT_DYNSYM:
            for info in range(start + 4, start + size, symbol_size):
                if elf[info] >> 4 == STB_GNU_UNIQUE:
                    elf[info] = STB_GLOBAL << 4 | elf[info] & 0xF
    library.write_bytes(elf)


def symbol_versions(elf: bytearray) -> Iterator[tuple[int, int]]:
    """Where the hash and the name of each version that is defined or needed lie."""

    def word(at: int) -> int:
        return int.from_bytes(elf[at : at + 4], "little")

    def chain(record: int, link: int) -> Iterator[int]:
        yield record
        while step := word(record + link):
            yield (record := record + step)

    table = sections(elf)
    for kind, start, _, link, _ in table:
        strings = table[link][1]
        if kind == SHT_GNU_VERDEF:
            for version in chain(start, 16):
                yield version + 8, strings + word(version + word(version + 12))
        elif kind == SHT_GNU_VERNEED:
            for file in chain(start, 12):
                for version in chain(file + word(file + 8), 12):
                    yield version, strings + word(version + 8)


def elf_hash(name: bytearray) -> int:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


def keep_versions_private(library: Path) -> None:
    """Renames libstdc++'s symbol versions, in the bundled copy and in what needs it.

    Under the usual names, a libstdc++ in the process's global scope would supply those of ROCr's
    symbols that it has, and auditwheel would take them all to be needed of the system.
    """
    elf = bytearray(library.read_bytes())
    for hash_at, name_at in list(symbol_versions(elf)):
        for usual, private in PRIVATE_VERSIONS.items():
            if elf.startswith(usual, name_at):
                elf[name_at : name_at + len(usual)] = private
        struct.pack_into("<I", elf, hash_at, elf_hash(elf[name_at : elf.index(0, name_at)]))
    library.write_bytes(elf)


def bundle(library: str, prefix: Path, folder: Path, tools: Path) -> None:
    copy = folder / private_name(library)
    if copy.exists():
        return
    patchelf = tools / "patchelf"
    run(tools / "llvm-strip", prefix / "lib" / library, "-o", copy)
    replace_path(copy, prefix / CARD_NAMES, Path("/usr", CARD_NAMES))
    keep_symbols_private(copy)
    keep_versions_private(copy)
    run(patchelf, "--set-soname", copy.name, copy)
    run(patchelf, "--set-rpath", "$ORIGIN", copy)
    for needed in run(patchelf, "--print-needed", copy).split():
        if (prefix / "lib" / needed).exists():  # The rest are glibc's.
            run(patchelf, "--replace-needed", needed, private_name(needed), copy)
            bundle(needed, prefix, folder, tools)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolchain", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    shutil.rmtree(arguments.folder, ignore_errors=True)
    arguments.folder.mkdir(parents=True)
    bundle(ROCR, arguments.toolchain, arguments.folder, arguments.toolchain / "bin")


if __name__ == "__main__":
    main()
