// What a check leaves on the device: zeros, or a number that names a message and then the numbers
// that go into it.
#pragma once

#include <array>
#include <optional>

#include "support/error.h"
#include "tensorflow/program.h"

namespace kermes::tensorflow {

using Fault = std::array<double, 8>;

inline Type fault_type() { return {DataType::Double, {std::tuple_size_v<Fault>}}; }

// `earlier`, unless that is zeros and the scalar `has_failed` holds. Each "{}" in the message
// stands for one of the scalar `numbers`.
Value record_fault(Program& p, const Value& earlier, const Value& has_failed, const Error& error,
                   std::vector<Value> numbers);

std::optional<Error> error_of(const Fault& fault);
std::optional<Error> read_fault(PJRT_Buffer* fault);  // Waits for it.

}  // namespace kermes::tensorflow
