#pragma once

#include <cstdlib>
#include <string>

#include "support/measure.hpp"

namespace benchmarks {

/// The TLS servers' certificate and key, which the driver makes.
inline std::string certificate_file() {
  const char* file = std::getenv("CERTIFICATE");
  check(file != nullptr, "set CERTIFICATE to a PEM file with a certificate and its key");
  return file;
}

}  // namespace benchmarks
