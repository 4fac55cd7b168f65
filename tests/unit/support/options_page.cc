// The tables in docs/options.md are made here, from the one that the library reads.

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "support/options.h"
#include "support/text.h"

namespace kermes {
namespace {

constexpr std::string_view kMarker =
    "<!-- `make docs` writes the rest of this page from the table in src/support/options.cc. -->\n";

std::string tables() {
  std::string own = "\n| Option | Values | Default | Meaning |\n|---|---|---|---|\n";
  std::string xlas = R"(
## XLA's names

A client that was written for XLA's GPU or CPU plugin can keep its options. `allocator`,
`memory_fraction`, `preallocate`, `visible_devices`, `num_nodes` and `node_id` are above, and have
Kermes's defaults when they are not given. The rest are here. Each wins over the option that it sets.

| Option | Values | Meaning |
|---|---|---|
)";
  for (const OptionInfo& option : option_table()) {
    std::string row = cat("| `", option.name, "` | ", option.type, " | ");
    if (!option.is_xlas) {
      row += option.default_value.empty() ? "| " : cat('`', option.default_value, "` | ");
    }
    (option.is_xlas ? xlas : own) += cat(row, option.help, " |\n");
  }
  return own + xlas;
}

TEST(OptionsPage, IsUpToDate) {
  std::ostringstream file;
  file << std::ifstream(KERMES_OPTIONS_PAGE).rdbuf();
  std::string page = file.str();
  size_t marker = page.find(kMarker);
  ASSERT_NE(marker, std::string::npos);
  std::string fresh = cat(page.substr(0, marker), kMarker, tables());
  if (std::getenv("UPDATE_DOCS")) {
    ASSERT_TRUE(std::ofstream(KERMES_OPTIONS_PAGE) << fresh);
  } else {
    EXPECT_EQ(page, fresh) << "Run `make docs`";
  }
}

}  // namespace
}  // namespace kermes
