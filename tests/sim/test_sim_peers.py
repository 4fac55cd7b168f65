"""The links between cards, and what a card may do with the memory of another."""

import json
import sys

import pytest

XGMI, PCIE = 11, 2
OUT_OF_RESOURCES = 0x1008

LINKS = """
import json, pathlib

def read(folder):
    return {k: int(v) for k, v in map(str.split, (folder / "properties").read_text().splitlines())}

def describe(node):
    own = read(node)
    links = [
        (kind, read(node / kind / str(i)))
        for kind in ("io_links", "p2p_links")
        for i in range(own[kind + "_count"])
    ]
    return own["hive_id"], {link["node_to"]: [kind, link["type"]] for kind, link in links[1:]}

nodes = sorted(pathlib.Path("/sys/class/kfd/kfd/topology/nodes").iterdir())
print(json.dumps([describe(node) for node in nodes[1:]]))
"""


@pytest.mark.parametrize(
    ("settings", "to_its_twin", "to_another_kind"),
    [
        ([], ["io_links", XGMI], ["p2p_links", PCIE]),
        (["--set", "bar=small"], ["io_links", XGMI], None),
        (["--set", "peers=pcie"], ["p2p_links", PCIE], ["p2p_links", PCIE]),
        (["--set", "peers=pcie", "--set", "bar=small"], None, None),
        (["--set", "peers=none"], None, None),
    ],
)
def test_the_driver_lists_the_links(sim, settings, to_its_twin, to_another_kind):
    listed = sim("gfx942:2,gfx90a", *settings, "--", sys.executable, "-S", "-c", LINKS)
    (hive, links), (twins_hive, _), (others_hive, others_links) = json.loads(listed.stdout)
    assert (links.get("2"), links.get("3")) == (to_its_twin, to_another_kind)
    assert others_links.get("1") == to_another_kind
    assert (hive != 0, twins_hive, others_hive) == (to_its_twin == ["io_links", XGMI], hive, 0)


def on_two(card, first, second, *options):
    """Runs a script on each of two cards in turn, with `theirs` on the first."""
    script = f"{card.load}alloc theirs device 1\n{first}\ngpu 1\n{card.load}{second}"
    return card.sim(f"{card.target}:2", *options, "--", card.program, stdin=script)


FILL = "dispatch fill 1 theirs 21\nwait"
BY_KERNEL = "alloc out host 1\ndispatch add 1 out theirs theirs\nwait\nprint out 1\n"
BY_ENGINE = """
    alloc out host 1
    alloc own device 1
    copy own theirs 1
    copy out own 1
    print out 1
"""


def test_shared_memory_is_reached_and_the_copies_are_counted(card, tmp_path):
    result = on_two(card, FILL, f"share theirs\n{BY_KERNEL}{BY_ENGINE}", "--stats", "stats.json")
    assert (result.stdout.split(), result.stderr) == (["42", "21"], "")
    copied = json.loads((tmp_path / "stats.json").read_text())["copied_bytes"]
    assert copied == {"from_host": 0, "to_host": 4, "between_cards": 4}


def test_a_copy_engine_faults_on_memory_that_was_not_shared(card):
    result = on_two(card, FILL, BY_ENGINE)
    assert result.stdout == "memory fault\n"
    assert result.stderr.startswith(f"kermes sim: GPU 1 ({card.target}): copy of 4 bytes")


def test_the_driver_refuses_to_share_without_a_link(card):
    result = on_two(card, "", "share theirs", "--set", "peers=none")
    assert result.stdout == f"status {OUT_OF_RESOURCES}\n"


@pytest.mark.parametrize("reader", [BY_KERNEL, BY_ENGINE], ids=["kernel", "engine"])
def test_a_release_of_agent_scope_does_not_reach_another_card(card, reader):
    result = on_two(card, f"header 1 agent agent\n{FILL}", f"share theirs\n{reader}")
    assert result.returncode == 3
    assert "no release fence of system scope" in result.stderr
