// Some workloads of docs/benchmarks.md on plain threads, which leave all scheduling to the kernel.
// Usage: threads WORKLOAD PROCS [N]
#include <openssl/ssl.h>

#include <csignal>
#include <iostream>
#include <limits>
#include <memory>
#include <thread>

#include "peers/pools.hpp"
#include "peers/threads/queue.hpp"
#include "support/certificates.hpp"
#include "support/mixed.hpp"
#include "support/sockets.hpp"

namespace benchmarks::with_threads {
namespace {

/// Runs `body(0)` to `body(count - 1)`, each on a thread of its own, and waits for all of them.
void each(long count, const std::function<void(long)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (long i = 0; i < count; ++i) threads.emplace_back(body, i);
}

/// Its threads end only with the process.
class pool {
 public:
  explicit pool(long threads)
      : threads_(each, threads, [this](long) {
          for (;;) jobs_.pop()();
        }) {}

  void submit(std::function<void()> job) { jobs_.push(std::move(job)); }

 private:
  queue<std::function<void()>> jobs_{std::numeric_limits<std::size_t>::max()};
  std::jthread threads_;
};

double pipeline(long stages, long work_nanoseconds) {
  const pipeline_plan plan(stages, work_nanoseconds);
  std::deque<queue<long>> links;
  for (long i = 1; i < stages; ++i) links.emplace_back(pipeline_plan::capacity);
  const auto start = steady_clock::now();
  each(stages, [&](long stage) {
    for (long item = 0; item < plan.items; ++item) {
      if (stage > 0) check(links[stage - 1].pop() == item);
      compute(plan.steps);
      if (stage < stages - 1) links[stage].push(item);
    }
  });
  return nanoseconds_per_item(start, plan.items);
}

double marked_calls(long microseconds) {
  blocking_calls calls(microseconds);
  each(blocking_calls::callers, [&](long) {
    while (!calls.is_over()) calls.call();
  });
  return calls.figure();
}

/// `read` and `write` are the system's or OpenSSL's. The client sends each request in one piece.
template <class Stream>
void answer_requests(Stream client, auto read, auto write) {
  for (mixed_request request; read(client, &request, sizeof request) == sizeof request;) {
    compute(request.steps);
    request.block();
    if (write(client, &request, sizeof request) != sizeof request) return;
  }
}

[[noreturn]] void serve_with_thread_per_connection(long port, const std::function<void(int)>& handler) {
  std::signal(SIGPIPE, SIG_IGN);
  for (const int listener = listen_on(port);;) {
    const int client = accept(listener, nullptr, nullptr);
    check(client >= 0, "cannot accept a connection");
    std::thread([&handler, client] {
      handler(client);
      close(client);
    }).detach();
  }
}

[[noreturn]] void serve_mixed_tls(long port) {
  SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  check(SSL_CTX_use_certificate_chain_file(context, certificate_file().c_str()) == 1 &&
            SSL_CTX_use_PrivateKey_file(context, certificate_file().c_str(), SSL_FILETYPE_PEM) == 1,
        "cannot load the certificate");
  SSL_CTX_set_read_ahead(context, 1);  // One system call for a record, in place of two.
  serve_with_thread_per_connection(port, [context](int client) {
    const std::unique_ptr<SSL, decltype(&SSL_free)> tls(SSL_new(context), SSL_free);
    if (SSL_set_fd(tls.get(), client) == 1 && SSL_accept(tls.get()) == 1)
      answer_requests(tls.get(), SSL_read, SSL_write);
  });
}

[[noreturn]] void run(const invocation& call) {
  const std::string_view name = call.workload;
  run_if_pool_workload<pool>(call);
  if (name == "marked-calls") finish(name, {marked_calls(call.size_or(200)), "ns/call"});
  for (const long stages : {2, 3, 4}) {
    if (name == "pipeline-" + std::to_string(stages)) finish(name, {pipeline(stages, call.size_or(1000)), "ns/item"});
  }
  if (name == "mixed") serve_with_thread_per_connection(call.port(), [](int fd) { answer_requests(fd, read, write); });
  if (name == "mixed-tls") serve_mixed_tls(call.port());
  not_applicable(name);
}

}  // namespace
}  // namespace benchmarks::with_threads

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--version") {
    std::cout << "plain threads\n";
    return 0;
  }
  benchmarks::with_threads::run({argc, argv});
}
