// Each "process" here is a cluster of its own, joined to the others over loopback.
// tests/runtime/test_runtime.py runs these on simulated cards too.
#include <gmock/gmock.h>

#include <condition_variable>
#include <csignal>
#include <future>
#include <map>
#include <thread>

#include "runtime/collectives/cluster.h"
#include "runtime/stream.h"
#include "thread_states.h"

namespace kermes::runtime {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Bytes = std::vector<uint8_t>;

constexpr int64_t kMiB = 1 << 20;

class Store : public KeyValueStore {
 public:
  void put(const std::string& key, const std::string& value) override {
    std::lock_guard lock(mutex_);
    EXPECT_TRUE(values_.emplace(key, value).second) << key;
    changed_.notify_all();
  }
  std::string get(const std::string& key, std::chrono::milliseconds longest_wait) override {
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, longest_wait, [&] { return values_.contains(key); })) {
      return values_[key];
    }
    fail(ErrorCode::DeadlineExceeded, "no ", key);
  }
  bool has(const std::string& key) override {
    std::lock_guard lock(mutex_);
    return values_.contains(key);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::string> values_;
};

Bytes pattern(int64_t size, int seed) {
  Bytes period(251), bytes;
  for (int i = 0; i < 251; ++i) period[i] = i + seed;
  while (std::ssize(bytes) < size) bytes.insert(bytes.end(), period.begin(), period.end());
  bytes.resize(size);
  return bytes;
}

std::string outcome(const Event& event) { return event.wait() ? event.wait()->what() : "done"; }

class TransportTest : public testing::Test {
 protected:
  struct Part {
    int peer;
    Buffer buffer;
  };

  std::future<Cluster> start(int process, int count, OptionValues options = {}) {
    options.insert(options.end(), {{"node_id", cat(process)}, {"num_nodes", cat(count)}});
    return std::async(std::launch::async,
                      [this, options] { return join_cluster(read_options(options), store); });
  }

  void join(int count, const OptionValues& options = {}) {
    std::vector<std::future<Cluster>> joining;
    for (int i = 0; i < count; ++i) joining.push_back(start(i, count, options));
    clusters.clear();
    for (auto& cluster : joining) clusters.push_back(cluster.get());
  }

  // The id of a process's first device.
  int first(int process) const { return process * clusters[0].members.size() / clusters.size(); }
  Cluster& owner(int id) { return clusters[id / first(1)]; }
  Device& device(int id) { return *owner(id).members[id].device; }

  Buffer upload(int id, const Bytes& bytes) {
    Buffer buffer = device(id).upload(bytes.data(), bytes.size());
    buffer.ready.wait();
    return buffer;
  }
  Buffer zeros(int id, int64_t size) { return upload(id, Bytes(size)); }

  static Bytes contents(const Buffer& buffer) {
    Bytes bytes(buffer.memory->bytes());
    buffer.memory->device().download(buffer, bytes.data()).wait();
    return bytes;
  }

  Event exchange(int id, const std::vector<Part>& sends, const std::vector<Part>& receives) {
    auto messages = [this](const std::vector<Part>& parts) {
      std::vector<Message> list;
      for (const auto& [peer, buffer] : parts) {
        list.push_back({peer, buffer.memory->address(), buffer.memory->bytes()});
        kept.push_back(buffer);
      }
      return list;
    };
    auto work = [transport = owner(id).transport.get(), &on = device(id), id, out = messages(sends),
                 in = messages(receives)] { transport->exchange(on, id, /*program=*/0, out, in); };
    return device(id).stream().submit({}, Stream::Length::Long, work);
  }

  Event await(int process, int peer, int64_t size = 8) {
    return exchange(first(process), {}, {{first(peer), zeros(first(process), size)}});
  }

  Store store;
  std::vector<Cluster> clusters;
  std::vector<Buffer> kept;
};

TEST_F(TransportTest, EveryDeviceSendsToEveryOtherAtOnce) {
  join(3, {{"host_devices", "2"}});
  const int count = clusters[0].members.size();
  const std::vector<int64_t> sizes = {1, 300'000, 0, 4096};
  auto message = [&](int from, int to, int i) { return pattern(sizes[i], from * 40 + to * 5 + i); };
  std::vector<std::vector<Part>> received(count);
  std::vector<Event> events;
  for (int id = 0; id < count; ++id) {
    std::vector<Part> sends;
    for (int peer = 0; peer < count; ++peer) {
      EXPECT_EQ(owner(id).members[peer].process, peer / first(1));
      if (owner(id).members[peer].device) continue;
      for (int i = 0; i < std::ssize(sizes); ++i) {
        sends.push_back({peer, upload(id, message(id, peer, i))});
        received[id].push_back({peer, zeros(id, sizes[i])});
      }
    }
    events.push_back(exchange(id, sends, received[id]));
  }
  for (int id = 0; id < count; ++id) {
    ASSERT_EQ(outcome(events[id]), "done");
    EXPECT_EQ(received[id].size(), 2 * first(1) * sizes.size());
    for (int i = 0; const auto& [peer, buffer] : received[id]) {
      EXPECT_TRUE(contents(buffer) == message(peer, id, i++ % sizes.size()))
          << peer << " to " << id;
    }
  }
}

TEST_F(TransportTest, CarriesMessagesOfManyPiecesBothWays) {
  join(2);
  const int a = first(0), b = first(1);
  Bytes whole = pattern(12 * kMiB, 1), ragged = pattern(9 * kMiB + 3, 2);
  Buffer at_a = zeros(a, ragged.size()), at_b = zeros(b, whole.size());
  Event one = exchange(a, {{b, upload(a, whole)}}, {{b, at_a}});
  ASSERT_EQ(outcome(exchange(b, {{a, upload(b, ragged)}}, {{a, at_b}})), "done");
  ASSERT_EQ(outcome(one), "done");
  EXPECT_TRUE(contents(at_a) == ragged && contents(at_b) == whole);
}

TEST_F(TransportTest, NoticesAMessageOfAnotherSize) {
  for (auto [sent, expected] :
       {std::pair<int64_t, int64_t>{8, 16}, {16, 8}, {8 * kMiB, 4 * kMiB}}) {
    join(2);
    Event send = exchange(first(1), {{0, zeros(first(1), sent)}}, {});
    EXPECT_THAT(outcome(await(0, 1, expected)), HasSubstr("process 1 (127.0.0.1) sent a message"));
    send.wait();
  }
}

TEST_F(TransportTest, AFailureReachesEveryProcessAndLasts) {
  join(3);
  Event waiting = await(0, 1);
  clusters[2].transport->abort({ErrorCode::ResourceExhausted, "out of memory"});
  const std::string told = "process 2 (127.0.0.1) has failed: out of memory";
  EXPECT_EQ(outcome(waiting), told);
  EXPECT_EQ(outcome(await(1, 0)), told);
  EXPECT_EQ(outcome(await(2, 0)), "out of memory");
}

TEST_F(TransportTest, SurvivesAFailureInTheMiddleOfAMessage) {
  join(2);
  // More than is sent before the receiver asks for it.
  Event half_sent = exchange(0, {{first(1), zeros(0, 9 * kMiB)}}, {});
  wait_until_others_are_blocked();
  ASSERT_FALSE(half_sent.is_ready());
  clusters[1].transport->abort({ErrorCode::Cancelled, "enough"});
  EXPECT_THAT(outcome(half_sent), HasSubstr("process 1 (127.0.0.1)"));
}

// The delays only vary the moment. What is expected holds at every one.
TEST_F(TransportTest, SurvivesAFailureAtAnyMomentOfAnExchange) {
  for (int delay : {0, 1, 4, 12}) {
    join(2);
    const int a = first(0), b = first(1);
    Buffer from_a = zeros(a, 6 * kMiB), from_b = zeros(b, 6 * kMiB), to_a = zeros(a, 6 * kMiB),
           to_b = zeros(b, 6 * kMiB);
    Event one = exchange(a, {{b, from_a}}, {{b, to_a}, {b, zeros(a, 8)}});  // The last never comes.
    Event other = exchange(b, {{a, from_b}}, {{a, to_b}});
    std::this_thread::sleep_for(std::chrono::milliseconds(delay));
    clusters[1].transport->abort({ErrorCode::Cancelled, "enough"});
    EXPECT_THAT(outcome(one), HasSubstr("process 1 (127.0.0.1)"));
    EXPECT_THAT(outcome(other), testing::AnyOf("done", "enough"));
  }
}

TEST_F(TransportTest, APeerThatHasLeftFailsOnlyWhatNeedsMoreOfIt) {
  join(3);
  Bytes farewell = pattern(8, 3);
  ASSERT_EQ(outcome(exchange(first(2), {{0, upload(first(2), farewell)}}, {})), "done");
  clusters[2].transport.reset();
  Buffer received = zeros(0, 8);
  EXPECT_EQ(outcome(exchange(0, {{first(1), zeros(0, 8)}}, {{first(2), received}})), "done");
  EXPECT_EQ(contents(received), farewell);
  EXPECT_EQ(outcome(await(1, 0)), "done");

  Event bystander = await(1, 0);
  EXPECT_THAT(outcome(await(0, 2)), HasSubstr("process 2 (127.0.0.1) has ended"));
  EXPECT_THAT(outcome(bystander), HasSubstr("process 2 (127.0.0.1) has ended"));
}

TEST_F(TransportTest, GivesUpOnAPeerThatDoesNotCome) {
  join(2, {{"peer_timeout", "0.2"}});
  Event never_taken = exchange(0, {{first(1), zeros(0, 9 * kMiB)}}, {});
  EXPECT_THAT(outcome(never_taken), HasSubstr("waited 0.2 s for process 1 (127.0.0.1)"));
  EXPECT_THAT(outcome(await(1, 0)), HasSubstr("process 0 (127.0.0.1)"));
}

TEST_F(TransportTest, ClosingAStreamEndsItsWait) {
  join(2, {{"peer_timeout", "0"}});
  Event waiting = exchange(0, {{first(1), zeros(0, 8)}}, {{first(1), zeros(0, 8)}});
  ASSERT_EQ(outcome(await(1, 0)), "done");
  device(0).stream().close();
  EXPECT_THAT(outcome(waiting), HasSubstr("closed"));
}

TEST_F(TransportTest, OneThatCannotStartTellsTheOthers) {
  auto good = start(0, 2), bad = start(1, 2, {{"listen_address", "0.0.0.0"}});
  EXPECT_THAT([&] { bad.get(); }, ThrowsMessage<Error>(HasSubstr("127.0.0.1 (lo)")));
  EXPECT_THAT([&] { good.get(); },
              ThrowsMessage<Error>(HasSubstr("process 1 could not start Kermes: listen_address")));
  join(2, {{"listen_address", "lo"}});
}

TEST_F(TransportTest, RefusesCountsThatDisagree) {
  EXPECT_THAT([&] { start(2, 2).get(); }, ThrowsMessage<Error>(HasSubstr("node_id is 2")));
  auto of_two = start(0, 2), of_three = start(1, 3);
  EXPECT_THAT([&] { of_two.get(); }, ThrowsMessage<Error>(HasSubstr("has num_nodes 3")));
  EXPECT_THAT([&] { of_three.get(); }, ThrowsMessage<Error>(HasSubstr("has num_nodes 2")));
}

TEST_F(TransportTest, RefusesSecretsThatDisagree) {
  auto with = start(0, 2, {{"job_secret", "ours"}}), without = start(1, 2);
  EXPECT_THAT([&] { with.get(); }, ThrowsMessage<Error>(HasSubstr("has another job_secret")));
  EXPECT_THAT([&] { without.get(); }, ThrowsMessage<Error>(HasSubstr("has another job_secret")));
  join(2, {{"job_secret", "ours"}});
}

TEST_F(TransportTest, AnUnwantedMessageHoldsUpNoOther) {
  join(2, {{"host_devices", "2"}});
  if (first(1) < 2) return;  // It takes two devices in a process.
  Bytes data = pattern(9 * kMiB, 4);
  Event early = exchange(0, {{first(1), upload(0, data)}}, {});
  Event later = exchange(1, {{first(1), zeros(1, kMiB)}}, {});
  EXPECT_EQ(outcome(exchange(first(1), {}, {{1, zeros(first(1), kMiB)}})), "done");
  Buffer received = zeros(first(1), data.size());
  EXPECT_EQ(outcome(exchange(first(1), {}, {{0, received}})), "done");
  EXPECT_EQ(outcome(early) + outcome(later), "donedone");
  EXPECT_TRUE(contents(received) == data);
}

TEST_F(TransportTest, LeavesTheProcesssSignalsAlone) {
  join(2);
  struct sigaction action{};
  sigaction(SIGHUP, nullptr, &action);
  EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
}

}  // namespace
}  // namespace kermes::runtime
