// Succeeds if plait::asio is linked, and runs a handler of Asio's as a task.
#include <asio/post.hpp>
#include <plait/asio.hpp>

// To include it takes a library of senders, which no distribution has.
#if !__has_include(<plait/execution.hpp>)
#error "the adapter to senders is missing"
#endif

int main() {
  bool ran = false;
  plait::asio_context context;
  asio::post(context, [&] { ran = true; });
  context.join();
  return ran ? 0 : 1;
}
