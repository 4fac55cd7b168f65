#include "commands/selftest/comparison.h"

#include <array>
#include <cmath>

#include "commands/compare.h"
#include "commands/run.h"
#include "runtime/executor/loader.h"
#include "runtime/profile/noise.h"

namespace kermes::commands::selftest {
namespace {

Array random_array(const ir::Type& type, Floats floats, uint32_t seed) {
  Array array{type, runtime::noise(type, seed)};
  if (floats == Floats::Fractions || !is_float(type.element)) return array;
  for (int64_t i = 0; i < type.size(); ++i) {
    array.set(i, ir::Scalar::of_integer(type.element, std::lround(3 * array.number(i))));
  }
  return array;
}

double largest_part(const Array& array) {
  double largest = 0;
  for (int64_t i = 0; i < array.type.size(); ++i) {
    for (int part = 0; part < array.parts(); ++part) {
      largest = std::max(largest, std::abs(array.part(i, part).as_double()));
    }
  }
  return largest;
}

import::Check check_for(size_t result, const Array& expected, Tolerance tolerance) {
  using Kind = import::Check::Kind;
  import::Check check{.name = cat("result ", result, " (", expected.type, ')')};
  if (tolerance.share > 0) {
    check.kind = Kind::AlmostEqual;
    check.tolerance = tolerance.share * largest_part(expected);
  } else if (is_float(expected.type.element)) {
    check.kind = Kind::Close;  // Unlike Equal, it lets a NaN match a NaN.
    check.max_ulps = tolerance.ulps;
  }
  return check;
}

std::function<Arrays(const Arrays&)> runner(std::shared_ptr<runtime::Executable> executable) {
  return [executable = std::move(executable)](const Arrays& in) { return run(*executable, in); };
}

}  // namespace

Trial trial_of(Comparison comparison) {
  struct Example {
    Arrays inputs, results;
  };
  std::array<Example, 2> examples;
  uint32_t seed = 0;
  for (Example& example : examples) {
    for (const ir::Type& type : comparison.inputs) {
      example.inputs.push_back(random_array(type, comparison.floats, ++seed));
    }
    example.results = comparison.on_host(example.inputs);
  }
  return [examples = std::move(examples),
          comparison = std::move(comparison)](int run) -> std::optional<std::string> {
    const auto& [inputs, expected] = examples[run % examples.size()];
    Arrays actual = comparison.on_device(inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      if (actual[i].bytes == expected[i].bytes) continue;
      import::Check check = check_for(i, expected[i], comparison.tolerance);
      if (auto difference = compare(check, actual[i], expected[i])) return difference;
    }
    return std::nullopt;
  };
}

Test program_test(const Setup& setup, std::string group, std::string name, std::string program,
                  Floats floats, Tolerance tolerance) {
  auto prepare = [setup, program = std::move(program), floats, tolerance] {
    auto compile = [&](const DevicePtr& device) {
      return std::make_shared<runtime::Executable>(device, runtime::compile(*device, program));
    };
    auto reference = compile(setup.host);
    return trial_of({reference->parameter_types(), floats, tolerance, runner(compile(setup.device)),
                     runner(reference)});
  };
  return {std::move(group), std::move(name), prepare};
}

}  // namespace kermes::commands::selftest
