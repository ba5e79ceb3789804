// Ownership and errors, as OpenSSL has them.
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>
#include <string>

namespace plait::io_detail {

struct openssl_deleter {
  void operator()(SSL* ssl) const noexcept { SSL_free(ssl); }
  void operator()(SSL_CTX* context) const noexcept { SSL_CTX_free(context); }
  void operator()(BIO* bio) const noexcept { BIO_free(bio); }
};

template <class T>
using openssl_ptr = std::unique_ptr<T, openssl_deleter>;

/// For what fails only when memory has run out.
template <class T>
T* allocated(T* made) {
  if (made == nullptr) throw std::bad_alloc();
  return made;
}

/// OpenSSL reads the outcome of a call from a queue of the thread's, where other code may have left errors.
inline void forget_openssl_errors() noexcept {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

/// The first cause in that queue, in words that last. Empties the queue.
const char* take_openssl_reason() noexcept;

}  // namespace plait::io_detail
