// Copies to the device and back, within it, and between cards.

#include "commands/run.h"
#include "commands/selftest/comparison.h"
#include "commands/selftest/groups.h"

namespace kermes::commands::selftest {
namespace {

// Uploads to the first device, copies to each of the others in turn, and downloads.
Test route_test(const std::string& name, const std::vector<DevicePtr>& route, int64_t bytes) {
  auto travel = [route](const Arrays& in) {
    runtime::Buffer buffer = upload(*route[0], in[0]);
    for (size_t i = 1; i < route.size(); ++i) buffer = route[i]->copy(buffer);
    return Arrays{download(buffer, in[0].type)};
  };
  Comparison comparison{.inputs = {{ir::ElementType::U8, {bytes}}},
                        .on_device = travel,
                        .on_host = [](const Arrays& in) { return in; }};
  return {"transfers", cat(name, ", ", bytes, bytes == 1 ? " byte" : " bytes"),
          [comparison] { return trial_of(comparison); }};
}

}  // namespace

std::vector<Test> transfer_tests(const Setup& setup) {
  const DevicePtr& device = setup.device;
  // Several of the pinned pieces that a transfer goes in, and a ragged one.
  const int64_t large = (setup.is_quick ? 9 << 20 : 41 << 20) + 3;
  std::vector<Test> tests;
  for (int64_t bytes : {int64_t{1}, int64_t{4099}, large}) {
    tests.push_back(route_test("up and down", {device}, bytes));
  }
  // A copy moves 1, 4 or 16 bytes in each thread, and its last workgroup may be short.
  for (int64_t threads : {int64_t{3}, int64_t{setup.is_quick ? 1001 : 1000001}}) {
    for (int width : {1, 4, 16}) {
      tests.push_back(route_test("within the device", {device, device}, threads * width));
    }
  }
  for (const DevicePtr& other : setup.others) {
    std::string name = cat("to card ", other->info().hardware_id, " and back, ",
                           device->reaches(*other) ? "directly" : "through the host");
    for (int64_t bytes : {int64_t{5}, large}) {
      tests.push_back(route_test(name, {device, other, device}, bytes));
    }
  }
  return tests;
}

}  // namespace kermes::commands::selftest
