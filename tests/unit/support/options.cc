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

TEST(Options, RefusesBadValuesByName) {
  OptionValues bad = {
      {"backend", "AMD"},         {"cache_size", "1X"},      {"visible_devices", "0,"},
      {"visible_devices", "1,1"}, {"visible_devices", "-1"}, {"host_devices", "0"},
      {"host_devices", "2x"},     {"memory_fraction", "0"},  {"memory_fraction", "1.5"},
      {"memory_fraction", "nan"}, {"preallocate", "yes"},    {"timeout", "-1"},
      {"colour", "red"}};
  for (const auto& option : bad) {
    EXPECT_THAT([&] { read_options({option}); }, ThrowsMessage<Error>(HasSubstr(option.first)));
  }
}

}  // namespace
}  // namespace kermes
