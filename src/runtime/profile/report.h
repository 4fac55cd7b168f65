// A profile's data, and the two forms that it is written in.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace kermes::runtime {

struct ProfileReport {
  // One kernel of one program.
  struct Row {
    int device = 0;
    std::string program, kernel, result, source;
    int64_t launches = 0;
    double seconds = 0;
  };

  struct Launch {
    int row = 0;
    double start = 0, seconds = 0;
  };

  void add(const Launch& launch);

  std::string table() const;  // For each device, its kernels from the most expensive down.
  std::string trace() const;  // In Chrome's JSON format, with a track for each device.

  std::map<int, std::string> devices;
  std::vector<Row> rows;
  std::vector<Launch> launches;  // The earliest, up to a limit.
};

}  // namespace kermes::runtime
