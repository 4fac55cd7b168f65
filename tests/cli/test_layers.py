"""The lint's check on includes."""

import runpy
from pathlib import Path

import pytest

violations = runpy.run_path(Path(__file__).parents[2] / "tools" / "layers.py")["violations"]


@pytest.mark.parametrize(
    ("name", "include", "is_refused"),
    [
        ("passes/a.cc", '"ir/op.h"', False),
        ("passes/a.cc", '"passes/b.h"', False),
        ("codegen/a.cc", "<llvm/IR/Module.h>", False),
        ("partition/a.cc", '"passes/b.h"', True),
        ("compiler/a.h", '"runtime/device.h"', True),
        ("schedule/gpu/tile/a.h", '"plan/plan.h"', True),
        ("schedule/a.cc", "<llvm/IR/Module.h>", True),
        ("unheard_of/a.cc", "<vector>", True),
    ],
)
def test_an_include_must_follow_the_order_of_layers(name, include, is_refused, tmp_path):
    file = tmp_path / name
    file.parent.mkdir(parents=True)
    file.write_text(f"#include {include}\n")
    assert bool(violations([file], tmp_path)) == is_refused
