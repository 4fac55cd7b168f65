#include "runtime/collectives/tcp/credentials.h"

#include <llvm-c/blake3.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/error.h"

namespace kermes::runtime::tcp {
namespace {

// BLAKE3, of which LLVM carries the reference implementation. Lengths keep the parts apart.
std::string digest(const char* purpose, std::initializer_list<std::string_view> parts) {
  llvm_blake3_hasher hasher;
  llvm_blake3_hasher_init_derive_key(&hasher, purpose);
  for (std::string_view part : parts) {
    uint64_t size = part.size();
    llvm_blake3_hasher_update(&hasher, &size, sizeof size);
    llvm_blake3_hasher_update(&hasher, part.data(), size);
  }
  std::string proof(kProofBytes, '\0');
  llvm_blake3_hasher_finalize(&hasher, reinterpret_cast<uint8_t*>(proof.data()), proof.size());
  return proof;
}

}  // namespace

std::string random_key() {
  std::string key(kProofBytes, '\0');
  if (getentropy(key.data(), key.size()) != 0) {
    fail(ErrorCode::FailedPrecondition, "network: cannot draw a key: ", std::strerror(errno));
  }
  return key;
}

std::string proof_of_address(std::string_view secret, const Address& address) {
  return digest("Kermes address", {secret, address.key, address.ip, to_string(address.port)});
}

std::string proof_of_identity(std::string_view secret, const Address& from, const Address& to) {
  return digest("Kermes identity", {secret, from.key, to.key});
}

bool is_same_proof(std::string_view given, std::string_view expected) {
  if (given.size() != expected.size()) return false;
  volatile uint8_t difference = 0;
  for (size_t i = 0; i < given.size(); ++i) difference = difference | (given[i] ^ expected[i]);
  return difference == 0;
}

}  // namespace kermes::runtime::tcp
