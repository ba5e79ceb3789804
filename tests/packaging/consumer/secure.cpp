// Succeeds if plait::tls is linked and reaches OpenSSL.
#include <plait/tls.hpp>

int main() { return plait::tls_client().native_handle() != nullptr ? 0 : 1; }
