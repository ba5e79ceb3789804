#include "mixed/asio.hpp"

#include "support/mixed_asio.hpp"
// After Asio, so that the bridge chooses the standalone one.
#include <plait/asio.hpp>
#include <plait/sync.hpp>

namespace benchmarks {

plait::task<> serve_with_asio_handlers(long port) {
  plait::asio_context context;
  with_asio::mixed_server server(context.get_executor(), port, [](auto blocks) {
    const plait::blocking_region marked;
    blocks();
  });
  plait::event never;
  co_await never.wait();
}

}  // namespace benchmarks
