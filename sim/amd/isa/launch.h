// Runs one dispatch. Workgroups run one after another in a shuffled order. Within one, the waves
// take turns, each running up to its next barrier, in an order shuffled anew at every barrier.
#pragma once

#include "isa/descriptor.h"
#include "isa/program.h"

namespace kermes::sim::isa {

std::optional<Fault> launch(const Dispatch& dispatch, const Descriptor& descriptor,
                            const Family& family, const AddressSpace& memory, Program& program,
                            Counters& counters);

}  // namespace kermes::sim::isa
