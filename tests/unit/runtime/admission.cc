// Who gets in. The strangers are plain sockets on loopback, aimed at this test's own processes.
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <future>
#include <list>
#include <random>

#include "runtime/collectives/tcp/credentials.h"
#include "runtime/collectives/tcp/network.h"

namespace kermes::runtime::tcp {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Socket {
 public:
  explicit Socket(int fd = socket(AF_INET, SOCK_STREAM, 0)) : fd_(fd) {}
  Socket(const Socket&) = delete;
  ~Socket() { close(fd_); }

  bool connect_to(int port) const { return at(port, connect); }
  bool listen_on(int port) const { return at(port, bind) && listen(fd_, 1) == 0; }
  int accept_one() const { return accept(fd_, nullptr, nullptr); }
  void say(const std::string& bytes) const { send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }
  bool is_closed_unanswered() const {
    char byte = 0;
    return recv(fd_, &byte, 1, 0) <= 0;
  }
  int port() const {
    sockaddr_in own{};
    socklen_t size = sizeof own;
    getsockname(fd_, reinterpret_cast<sockaddr*>(&own), &size);
    return ntohs(own.sin_port);
  }

 private:
  bool at(int port, decltype(connect) call) const {
    sockaddr_in place{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    return call(fd_, reinterpret_cast<sockaddr*>(&place), sizeof place) == 0;
  }

  int fd_;
};

Options process(int id, OptionValues options = {}) {
  options.insert(options.end(), {{"num_nodes", "2"}, {"node_id", cat(id)}});
  return read_options(options);
}

std::string greeting(int32_t process, const std::string& proof) {
  return std::string(reinterpret_cast<char*>(&process), sizeof process) + proof;
}

class AdmissionTest : public testing::Test {
 protected:
  std::future<void> start(Network& network) {
    return std::async(std::launch::async, [&] { network.connect(addresses); });
  }

  void expect_a_message_to_arrive() {
    int sent = 42, received = 0;
    Transfer send{0, 7, true, &sent, sizeof sent}, receive{1, 7, false, &received, sizeof received};
    second.start(send);
    first.start(receive);
    second.wait(std::array<const Transfer*, 1>{&send}, [] {});
    first.wait(std::array<const Transfer*, 1>{&receive}, [] {});
    EXPECT_EQ(received, sent);
  }

  Network first{process(0, {{"job_secret", "ours"}})}, second{process(1, {{"job_secret", "ours"}})};
  std::vector<Address> addresses{first.address(), second.address()};
};

TEST_F(AdmissionTest, AStrangerIsDroppedUnansweredAndTakesNobodysPlace) {
  const std::string valid = proof_of_identity("ours", addresses[1], addresses[0]);
  std::vector<std::string> attempts = {
      greeting(1, proof_of_identity("", addresses[1], addresses[0])),
      greeting(1, proof_of_identity("ours", addresses[0], addresses[1])),
      greeting(1, proof_of_identity("ours", {.key = random_key()}, addresses[0])),
      greeting(1, proof_of_address("ours", addresses[1])),
      greeting(0, valid),
      greeting(2, valid),
      greeting(-1, valid)};
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (size_t i = 0; i < kProofBytes; ++i) {
    std::string near = valid, noise(kProofBytes + 4 + random() % 4096, '\0');
    near[i] ^= 1 << random() % 8;
    for (char& byte : noise) byte = random();
    attempts.insert(attempts.end(), {greeting(1, near), noise});
  }
  std::future<void> joining = start(first);
  for (const std::string& attempt : attempts) {
    Socket stranger;
    ASSERT_TRUE(stranger.connect_to(addresses[0].port));
    stranger.say(attempt);
    EXPECT_TRUE(stranger.is_closed_unanswered());
  }
  start(second).get();
  joining.get();
  expect_a_message_to_arrive();
}

TEST_F(AdmissionTest, SilentStrangersKeepNobodyOutAndDoNotStay) {
  std::future<void> joining = start(first);
  std::list<Socket> strangers(300);
  for (Socket& stranger : strangers) ASSERT_TRUE(stranger.connect_to(addresses[0].port));
  EXPECT_TRUE(strangers.front().is_closed_unanswered());
  start(second).get();
  joining.get();
  for (Socket& stranger : strangers) EXPECT_TRUE(stranger.is_closed_unanswered());
  expect_a_message_to_arrive();
}

TEST_F(AdmissionTest, NoPortIsOpenOnceAllHaveJoined) {
  std::future<void> joining = start(first);
  start(second).get();
  joining.get();
  for (const Address& address : addresses) EXPECT_FALSE(Socket().connect_to(address.port));
}

TEST_F(AdmissionTest, AStrangerAtAMembersPortIsNotTakenForIt) {
  Socket listener;
  ASSERT_TRUE(listener.listen_on(0));
  addresses[0].port = listener.port();
  std::future<void> joining = start(second);
  Socket stranger(listener.accept_one());
  stranger.say(proof_of_identity("ours", addresses[1], addresses[0]));  // What it was just sent.
  EXPECT_THAT([&] { joining.get(); }, ThrowsMessage<Error>(HasSubstr("Something else answers")));
}

TEST_F(AdmissionTest, AMemberThatIsDroppedDialsAgain) {
  Socket listener;
  ASSERT_TRUE(listener.listen_on(0));
  addresses[0].port = listener.port();
  std::future<void> joining = start(second);
  close(listener.accept_one());
  Socket member(listener.accept_one());
  member.say(proof_of_identity("ours", addresses[0], addresses[1]));
  EXPECT_NO_THROW(joining.get());
}

TEST(Ports, AFullRangeIsAnError) {
  Socket holder;
  ASSERT_TRUE(holder.listen_on(0));
  const std::string range = cat(holder.port(), '-', holder.port());
  EXPECT_THAT([&] { Network network(process(0, {{"port_range", range}})); },
              ThrowsMessage<Error>(HasSubstr(cat("every port in ", range, " of 127.0.0.1"))));
}

TEST(Ports, TheNextInTheRangeIsTaken) {
  Socket holder;
  ASSERT_TRUE(holder.listen_on(0));
  Network network(process(0, {{"port_range", cat(holder.port(), "-65535")}}));
  EXPECT_GT(network.address().port, holder.port());
}

}  // namespace
}  // namespace kermes::runtime::tcp
