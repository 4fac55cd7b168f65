// Where the devices' time goes, for the profile_dir option.
#pragma once

#include <unistd.h>

#include <chrono>
#include <mutex>

#include "runtime/backend.h"
#include "runtime/profile/report.h"

namespace kermes::runtime {

// Safe to use from any thread. Its files are written when it goes, or else when the process exits.
class Profile {
 public:
  // Devices that are open together and name one folder share a profile. Throws if the folder cannot
  // be made.
  static std::shared_ptr<Profile> open(const std::string& folder);

  explicit Profile(std::string path);  // Less the files' endings.
  Profile(const Profile&) = delete;
  ~Profile();

  // Returns the number that `record` knows the program by.
  int add_program(const std::string& name, const std::vector<plan::Fusion>& fusions,
                  const DeviceInfo& device);
  // For launches and copies that have just ended. `steps` repeat if there are more `intervals`.
  void record(int program, std::span<const plan::Step> steps, std::span<const Interval> intervals);
  // For a step of a collective that has just ended.
  void record(int program, const std::string& collective, std::chrono::duration<double> took);
  void write() noexcept;

 private:
  const std::string path_;
  const pid_t owner_ = getpid();
  const std::chrono::steady_clock::time_point opened_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  ProfileReport report_;
  std::map<std::pair<int, std::string>, int> collective_rows_;  // By program and name.
};

}  // namespace kermes::runtime
