#include "runtime/collectives/cluster.h"

#include <algorithm>

#include "compiler/machine_code.h"
#include "runtime/collectives/tcp/credentials.h"
#include "runtime/collectives/tcp/transport.h"
#include "runtime/discovery/vendors.h"
#include "support/protobuf.h"

namespace kermes::runtime {
namespace {

using protobuf::encode;

// The fields of what a process says of itself. One that cannot start says only why.
enum Field { kFailure = 1, kBuild, kProcesses, kIp, kPort, kKey, kProof, kKind };

// A store keeps what earlier clients put there, so each client of a process has a round.
std::string key(int round, int process) { return cat("kermes/", round, '/', process); }

// Processes start far less in step than they run, whatever peer_timeout is.
std::chrono::milliseconds longest_wait(const Options& options) {
  constexpr double kLeastSeconds = 120, kMostSeconds = INT32_MAX / 1000;
  double seconds = options.peer_timeout > 0 ? options.peer_timeout : kMostSeconds;
  return std::chrono::seconds(static_cast<int>(std::clamp(seconds, kLeastSeconds, kMostSeconds)));
}

std::string introduction(const Options& options, const std::vector<std::shared_ptr<Device>>& own,
                         const tcp::Address& address) {
  std::string bytes = encode(kBuild, compiler::build_id()) + encode(kProcesses, options.num_nodes) +
                      encode(kIp, address.ip) + encode(kPort, address.port) +
                      encode(kKey, address.key) +
                      encode(kProof, tcp::proof_of_address(options.job_secret, address));
  for (const auto& device : own) bytes += encode(kKind, device->info().kind);
  return bytes;
}

tcp::Address address_in(const protobuf::Message& said) {
  return {std::string(said.bytes(kIp)), static_cast<int>(said.integer(kPort)),
          std::string(said.bytes(kKey))};
}

std::string await_introduction(const Options& options, KeyValueStore& store, int round,
                               int process) {
  std::string bytes;
  try {
    bytes = store.get(key(round, process), longest_wait(options));
  } catch (const Error& error) {
    fail(error.code(), "client: process ", process, " has not started Kermes: ", error.what());
  }
  protobuf::Message said(bytes);
  auto refuse = [&](const auto&... reason) {
    fail(ErrorCode::FailedPrecondition, "client: process ", process, reason...);
  };
  if (said.has(kFailure)) refuse(" could not start Kermes: ", said.bytes(kFailure));
  if (said.bytes(kBuild) != compiler::build_id()) {
    refuse(" (", said.bytes(kIp), ") has the build ", said.bytes(kBuild),
           " of Kermes, and this one ", compiler::build_id(),
           ". Install the same on every machine");
  }
  if (said.integer(kProcesses) != options.num_nodes) {
    refuse(" (", said.bytes(kIp), ") has num_nodes ", said.integer(kProcesses), ", and this one ",
           options.num_nodes);
  }
  if (!tcp::is_same_proof(said.bytes(kProof),
                          tcp::proof_of_address(options.job_secret, address_in(said)))) {
    refuse(" (", said.bytes(kIp), ") has another job_secret. Give every process the same");
  }
  return bytes;
}

Cluster alone(const Options& options) {
  Cluster cluster;
  for (const auto& device : open_devices(options)) {
    cluster.members.push_back({0, device->info().kind, device});
  }
  return cluster;
}

}  // namespace

Cluster join_cluster(const Options& options, KeyValueStore& store) {
  if (options.num_nodes == 1) return alone(options);
  const int self = options.node_id;
  if (self >= options.num_nodes) {
    invalid_argument("client: node_id is ", self, ", but must be below num_nodes, which is ",
                     options.num_nodes);
  }
  int round = 0;
  while (store.has(key(round, self))) ++round;

  std::vector<std::shared_ptr<Device>> own;
  std::shared_ptr<tcp::Transport> transport;
  try {
    own = open_devices(options);
    transport = std::make_shared<tcp::Transport>(options);
  } catch (const Error& error) {
    store.put(key(round, self), encode(kFailure, error.what()));
    throw;
  }
  store.put(key(round, self), introduction(options, own, transport->address()));

  Cluster cluster{.process = self, .transport = transport};
  std::vector<tcp::Address> addresses;
  std::vector<int> processes;
  for (int process = 0; process < options.num_nodes; ++process) {
    std::string bytes = await_introduction(options, store, round, process);
    protobuf::Message said(bytes);
    addresses.push_back(address_in(said));
    for (size_t i = 0; std::string_view kind : said.strings(kKind)) {
      cluster.members.push_back(
          {process, std::string(kind), process == self ? own.at(i++) : nullptr});
      processes.push_back(process);
    }
  }
  transport->connect(addresses, std::move(processes));
  log(LogLevel::Info, "process ", self, " of ", options.num_nodes, " has joined on ",
      addresses[self].ip, ", and there are ", cluster.members.size(), " devices in all");
  return cluster;
}

}  // namespace kermes::runtime
