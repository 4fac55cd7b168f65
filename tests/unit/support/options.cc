#include "support/options.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "support/error.h"

namespace kermes {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Variable() { unsetenv(name_); }

 private:
  const char* name_;
};

TEST(Options, EveryDefaultParses) {
  for (const OptionInfo& option : option_table()) {
    if (option.is_xlas) continue;
    Options options;
    EXPECT_TRUE(option.parse(option.default_value, options)) << option.name;
  }
}

TEST(Options, ReadsEachType) {
  Options options = read_options({{"backend", "host"},
                                  {"visible_devices", "2,0"},
                                  {"memory_fraction", ".25"},
                                  {"preallocate", "1"},
                                  {"dump_dir", "a b"}});
  EXPECT_EQ(options.backend, Options::Backend::Host);
  EXPECT_EQ(options.visible_devices, (std::vector{2, 0}));
  EXPECT_EQ(options.memory_fraction, 0.25);
  EXPECT_TRUE(options.preallocate);
  EXPECT_EQ(options.dump_dir, "a b");
}

TEST(Options, AGivenValueWinsEvenOverABadVariable) {
  Variable variable("KERMES_HOST_DEVICES", "many");
  EXPECT_EQ(read_options({{"host_devices", "3"}}).host_devices, 3);
  EXPECT_THAT([] { read_options(); },
              ThrowsMessage<Error>(HasSubstr("KERMES_HOST_DEVICES: got 'many'")));
}

TEST(Options, AnEmptyVariableIsUnset) {
  Variable variable("KERMES_HOST_DEVICES", "");
  EXPECT_EQ(read_options().host_devices, 1);
}

TEST(Options, ReadsTheCachesPlaceAndSize) {
  Variable unset("KERMES_CACHE_DIR", ""), folder("XDG_CACHE_HOME", "/caches");
  EXPECT_EQ(read_options().cache_dir, "/caches/kermes");
  EXPECT_EQ(read_options({{"cache_dir", "off"}}).cache_dir, "");
  EXPECT_EQ(read_options().cache_bytes, 1 << 30);
  EXPECT_EQ(read_options({{"cache_size", "500M"}}).cache_bytes, 500 << 20);
  EXPECT_EQ(read_options({{"cache_size", "4096"}}).cache_bytes, 4096);
  EXPECT_THROW(read_options({{"cache_size", "9000000T"}}), Error);
}

TEST(Options, XlasNamesKeepTheirMeaning) {
  EXPECT_EQ(read_options({{"platform_name", "CUDA"}}).backend, Options::Backend::Nvidia);
  EXPECT_EQ(read_options({{"platform_name", "rocm"}}).backend, Options::Backend::Amd);
  EXPECT_EQ(read_options({{"platform_name", "cpu"}}).backend, Options::Backend::Host);
  EXPECT_EQ(read_options({{"allocator", "bfc"}}).allocator, Options::Allocator::Caching);
  EXPECT_EQ(read_options({{"allocator", "address"}}).allocator, Options::Allocator::Platform);
  EXPECT_EQ(read_options({{"cpu_device_count", "4"}}).host_devices, 4);
  EXPECT_EQ(read_options({{"process_id", "3"}}).node_id, 3);
  EXPECT_TRUE(read_options({{"asynchronous", "false"}}).synchronous);
  EXPECT_FALSE(read_options().synchronous);
  for (auto [policy, limit] : {std::pair{"0.5", 0.5}, {"0.5+", 1.0}, {"0.5-0.75", 0.75}}) {
    Options options = read_options({{"memory_fraction_policy", policy}, {"memory_fraction", ".1"}});
    EXPECT_EQ(options.memory_fraction, limit);
  }
}

TEST(Options, TakesXlasDefaults) {
  EXPECT_NO_THROW(read_options({{"allocator", "default"},
                                {"collective_memory_size", "0"},
                                {"node_id", "0"},
                                {"num_nodes", "1"},
                                {"partition_index", "0"},
                                {"process_id", "0"},
                                {"max_inflight_computations", "32"},
                                {"should_stage_host_to_device_transfers", "true"},
                                {"abort_collectives_on_failure", "false"},
                                {"use_tfrt_gpu_client", "false"},
                                {"enable_mock_nccl", "false"},
                                {"mock_gpu_topology", ""}}));
}

TEST(Options, SaysWhatKermesLacks) {
  OptionValues lacking = {{"enable_mock_nccl", "true"}, {"mock_gpu_topology", "2x1x4"}};
  for (const auto& option : lacking) {
    EXPECT_THAT([&] { read_options({option}); },
                testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::Unimplemented)));
  }
}

TEST(Options, AnUnknownNameGetsTheNearest) {
  OptionValues guesses = {{"prealocate", "preallocate"},
                          {"visible_device", "visible_devices"},
                          {"KERMES_BACKEND", "backend"},
                          {"fraction", "memory_fraction"},
                          {"num_node", "num_nodes"}};
  for (const auto& guess : guesses) {
    EXPECT_THAT([&] { find_option(guess.first); },
                ThrowsMessage<Error>(HasSubstr(cat("Did you mean '", guess.second, "'?"))));
  }
}

TEST(Options, RefusesBadValuesByName) {
  OptionValues bad = {{"backend", "AMD"},
                      {"cache_size", "1X"},
                      {"visible_devices", "0,"},
                      {"visible_devices", "1,1"},
                      {"visible_devices", "-1"},
                      {"host_devices", "0"},
                      {"host_devices", "2x"},
                      {"memory_fraction", "0"},
                      {"memory_fraction", "1.5"},
                      {"memory_fraction", "nan"},
                      {"preallocate", "yes"},
                      {"timeout", "-1"},
                      {"colour", "red"},
                      {"node_id", "-1"},
                      {"num_nodes", "0"},
                      {"platform_name", "tpu"},
                      {"memory_fraction_policy", "0.5-0.25"},
                      {"memory_fraction_policy", "0.5+1"},
                      {"use_tfrt_gpu_client", "2"}};
  for (const auto& option : bad) {
    EXPECT_THAT([&] { read_options({option}); }, ThrowsMessage<Error>(HasSubstr(option.first)));
  }
}

}  // namespace
}  // namespace kermes
