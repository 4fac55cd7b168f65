#include "support/spelling.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace kermes {
namespace {

// The fewest characters to insert, delete or replace.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i <= to.size(); ++i) {
      size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (c != to[i - 1])});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view nearest(std::string_view name, std::span<const std::string_view> known) {
  // A part of a name, such as "fraction", is nearer to the whole than to any short name.
  auto distance = [name = lower_case(name)](std::string_view other) {
    return std::pair(other.find(name) == std::string_view::npos, edit_distance(name, other));
  };
  return *std::ranges::min_element(known, {}, distance);
}

}  // namespace kermes
