// The simulated machine as `kermes sim` describes it, and its way from that command to the preload
// library in every process under it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "machine/cards.h"
#include "machine/faults.h"

namespace kermes::sim {

inline constexpr size_t kMaxCards = 16;

// How a card reaches the memory of another.
enum class Link { None, Pcie, Xgmi };

struct Machine {
  std::vector<const Card*> cards;
  std::optional<uint64_t> memory_bytes;  // of each card, in place of its own size
  bool large_bar = true;                 // whether the CPU can address the cards' memory
  Link best_link = Link::Xgmi;
  bool lists_pcie_peers = true;  // An older driver neither lists them nor maps for them.
  uint64_t seed = 0;
  bool checks_races = false;  // in global memory
  std::string any_writer;  // In kernels with this in their name, waves may overwrite one another.
  Setup setup;
  std::optional<InjectedFault> fault;
  std::string stats_path;  // empty for none

  uint64_t memory_of(size_t gpu) const {
    return memory_bytes.value_or(uint64_t{cards[gpu]->memory_mib} << 20);
  }
  // What the driver reports, which need not be what the card is.
  uint32_t target_version_of(size_t gpu) const {
    return gpu == 0 && setup.target_version ? *setup.target_version : cards[gpu]->target_version();
  }
  // What the cards that xGMI joins to this one have in common, or 0 if it joins none.
  uint64_t hive_of(size_t gpu) const;
  Link link(size_t from, size_t to) const;  // The two must differ.
};

// Puts a machine into the environment. `cards` is CARD[:COUNT][,CARD ...] and each setting is
// KEY=VALUE; a wrong one throws std::invalid_argument, which lists the right ones.
void export_machine(const std::string& cards, const std::vector<std::string>& settings,
                    const std::string& stats_path);

// The machine in the environment. It has no cards if there is none.
Machine import_machine();

}  // namespace kermes::sim
