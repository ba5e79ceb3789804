// Hashes files and directory trees on a thread pool, and prints what sha256sum prints for the same files.
#include <openssl/evp.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <plait/io.hpp>

#include "support/command_line.hpp"

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

struct entry {
  std::string path;
  std::string digest{};
  std::string error{};
};

struct progress {
  std::size_t total = 0;
  std::atomic<std::size_t> files{0};
  std::atomic<std::uint64_t> bytes{0};

  void show(char end) const { std::cerr << files << '/' << total << " files, " << (bytes >> 20) << " MiB" << end; }
};

class sha256 {
 public:
  sha256() { check(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1); }

  void add(plait::const_buffer bytes) { check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1); }

  std::string finish() {
    std::array<unsigned char, 32> digest{};
    check(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) == 1);
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const unsigned char byte : digest) text += {digits[byte / 16], digits[byte % 16]};
    return text;
  }

 private:
  static void check(bool succeeded) {
    if (!succeeded) throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

/// Adds the regular files under `root`, sorted by name. As with `find`, links inside the tree are not followed.
void list_tree(const fs::path& root, std::vector<entry>& entries) {
  const auto first = std::ssize(entries);
  for (std::vector<fs::path> folders{root}; !folders.empty();) {
    const fs::path folder = std::move(folders.back());
    folders.pop_back();
    std::error_code error;
    for (fs::directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
      std::error_code unknown;  // opening it will say why
      const fs::file_type type = next->symlink_status(unknown).type();
      if (type == fs::file_type::directory) folders.push_back(next->path());
      if (type == fs::file_type::regular || unknown) entries.push_back({next->path()});
    }
    if (error) entries.push_back({.path = folder, .error = "list " + folder.string() + ": " + error.message()});
  }
  std::ranges::sort(entries.begin() + first, entries.end(), {}, &entry::path);
}

std::vector<entry> list_all(const std::vector<std::string>& paths) {
  std::vector<entry> entries;
  for (const std::string& path : paths) {
    if (std::error_code ignored; path != "-" && fs::is_directory(path, ignored)) {
      list_tree(path, entries);
    } else {
      entries.push_back({path});
    }
  }
  return entries;
}

template <class Source>
plait::task<std::string> digest_of(Source source, progress& done) {
  sha256 hash;
  std::array<std::byte, 65536> buffer;  // NOLINT(*-member-init)
  while (const std::size_t count = co_await source.read(buffer)) {
    hash.add({buffer.data(), count});
    done.bytes += count;
  }
  co_return hash.finish();
}

plait::task<> hash_entry(entry& item, progress& done) {
  try {
    if (item.path == "-") {
      item.digest = co_await digest_of(plait::standard_input(), done);
    } else if (item.error.empty()) {
      item.digest = co_await digest_of(co_await plait::file::open(item.path), done);
    }
  } catch (const std::exception& error) {
    item.error = error.what();
  }
  ++done.files;
}

void hash_all(std::vector<entry>& entries, int jobs, bool quiet) {
  progress done{.total = entries.size()};
  plait::runtime runtime;
  // Each job has one file open, so the pool's concurrency bounds those, however many processors there are.
  plait::thread_pool pool(runtime, {.concurrency = jobs});
  for (entry& item : entries) pool.submit(hash_entry, std::ref(item), std::ref(done));
  if (quiet) return pool.wait();

  const bool terminal = isatty(STDERR_FILENO) != 0;
  while (!pool.wait_for(terminal ? 100ms : 1000ms)) done.show(terminal ? '\r' : '\n');
  done.show('\n');
}

/// A name with a backslash or a line break is escaped, which a backslash before the digest announces.
std::string line_of(const entry& item) {
  std::string name;
  for (const char letter : item.path) {
    const std::size_t special = std::string_view("\\\n\r").find(letter);
    name += special == std::string_view::npos ? std::string{letter} : std::string{'\\', "\\nr"[special]};
  }
  return (name == item.path ? "" : "\\") + item.digest + "  " + name + '\n';
}

int checksum(const std::vector<std::string>& paths, int jobs, bool quiet) {
  std::vector<entry> entries = list_all(paths);
  hash_all(entries, jobs, quiet);
  int status = 0;
  for (const entry& item : entries) {
    if (item.error.empty()) {
      std::cout << line_of(item);
    } else {
      std::cerr << "checksum: " << item.error << '\n';
      status = 1;
    }
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> paths{"."};
  int jobs = 32;
  bool quiet = false;
  samples::command_line flags("Prints the SHA-256 of files, and of every regular file in directory trees.");
  flags.option("paths", &paths, "Files and directories; - is standard input");
  flags.option("-j,--jobs", &jobs, "Files that are open at once").within(1, 512);
  flags.flag("-q,--quiet", quiet, "Show no progress on standard error");
  return flags.run(argc, argv, [&] { return checksum(paths, jobs, quiet); });
}
