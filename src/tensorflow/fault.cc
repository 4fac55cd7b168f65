#include "tensorflow/fault.h"

#include <format>
#include <map>

namespace kermes::tensorflow {
namespace {

std::mutex mutex;

auto& errors() {
  static auto& by_name = *new std::map<int64_t, Error>;
  return by_name;
}

// A hash, so that a program is the same in every process, and the cache has it.
int64_t name_of(const Error& error) {
  constexpr int kDroppedBits = 16;  // A double must hold the rest.
  int64_t name = 1 + (std::hash<std::string_view>()(error.what()) >> kDroppedBits);
  std::lock_guard lock(mutex);
  errors().emplace(name, error);
  return name;
}

}  // namespace

Value record_fault(Program& p, const Value& earlier, const Value& has_failed, const Error& error,
                   std::vector<Value> numbers) {
  Type type = fault_type();
  numbers.insert(numbers.begin(), p.constant({DataType::Int64, {}}, cat(name_of(error))));
  Value found = p.zeros(type), places = p.iota({DataType::Int32, type.dims}, 0);
  for (size_t i = 0; i < numbers.size(); ++i) {
    Value number = p.broadcast(p.convert(numbers[i], type.element), type.dims);
    found = p.select(p.compare(places, "EQ", p.constant(places.type, cat(i))), number, found);
  }
  Value name = p.reshape(p.slice(earlier, {0}, {1}), {});
  Value is_first = p.map("and", {has_failed, p.compare(name, "EQ", p.zeros(name.type))});
  return p.select(p.broadcast(is_first, type.dims), found, earlier);
}

std::optional<Error> error_of(const Fault& fault) {
  if (fault[0] == 0) return std::nullopt;
  std::lock_guard lock(mutex);
  const Error& error = errors().at(static_cast<int64_t>(fault[0]));
  std::string message = error.what();
  for (size_t i = 1, at = 0; (at = message.find("{}")) != std::string::npos; ++i) {
    message.replace(at, 2, std::format("{:.0f}", fault.at(i)));
  }
  return Error(error.code(), message);
}

std::optional<Error> read_fault(PJRT_Buffer* fault) {
  Fault numbers{};
  client->download(fault, std::as_writable_bytes(std::span(numbers)));
  return error_of(numbers);
}

}  // namespace kermes::tensorflow
