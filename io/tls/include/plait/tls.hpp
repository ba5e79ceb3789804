// TLS over any stream, on OpenSSL. Link plait::tls.
#pragma once

#include <plait/io.hpp>
#include <plait/tls/context.hpp>
#include <plait/tls/errors.hpp>
#include <plait/tls/stream.hpp>
