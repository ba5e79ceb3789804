// Fetches URLs one after another with one client, and copies each body to standard output as it arrives.
#include <plait/http.hpp>

#include "support/command_line.hpp"

namespace {

namespace http = plait::http;

plait::task<int> fetch(std::vector<std::string> urls, std::string upload, http::client web) {
  plait::pipe_end output = plait::standard_output();
  std::vector<char> part(65536);
  for (const std::string& url : urls) {
    http::client_request asked{.method = upload.empty() ? "GET" : "POST", .url = url};
    if (!upload.empty()) asked.body = co_await plait::read_file(upload);
    http::response reply = co_await web.send(std::move(asked));
    if (reply.status() >= 400) throw std::runtime_error(url + " gave the status " + std::to_string(reply.status()));
    while (const std::size_t count = co_await reply.read(part)) co_await output.write_all({part.data(), count});
  }
  co_return 0;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> urls;
  std::string upload;
  http::client_options settings;
  bool http2 = false;
  samples::command_line flags("Prints what the URLs give. It follows redirects, and decompresses gzip.");
  flags.option("urls", &urls, "http:// or https://").required();
  flags.option("--post", &upload, "A file to send to each");
  flags.option("--ca", &settings.tls.ca_file, "PEM file of the authorities to trust, in place of the system's");
  flags.flag("--http2", http2, "Insist on HTTP/2, also without TLS");
  return flags.run(argc, argv, [&] {
    if (http2) settings.protocol = http::protocol::http2;
    return plait::run(fetch(urls, upload, http::client(settings)));
  });
}
