#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixtures.hpp"

namespace plait::test {
namespace {

TEST_CASE("a file is written and read in sequence and at offsets") {
  const scratch_folder folder;
  on_each_size([&]() -> task<> {
    file data = co_await file::create(std::filesystem::path(folder / "data"));
    expect_eq(co_await data.write("hello"), 5);
    co_await data.write_all_at("J", 0);
    co_await data.write_all(" world");
    expect_eq(co_await data.size(), 11);
    std::string room(5, '\0');
    expect_eq(co_await data.read(room), 0);
    expect_eq(co_await data.read_at(room, 8), 3);
    co_await data.seek(0);
    co_await data.read_exact(room);
    expect_eq(room, "Jello");
    expect_failure(co_await ending_of(data.read_exact_at(room, 8)), io_errc::unexpected_end, data.path());
    expect_failure(co_await ending_of(data.read(std::span<char>())), io_errc::empty_buffer);
    co_await data.truncate(4);
    co_await data.sync();
    co_await data.sync_data();
    co_await data.close();
    co_await data.close();
    expect_failure(co_await ending_of(data.write("x")), io_errc::closed, data.path());
    expect_eq(co_await read_file(data.path()), "Jell");
  });
}

TEST_CASE("opening follows its options, and its errors name the path") {
  const scratch_folder folder;
  on_runtime({.procs = 1}, [&]() -> task<> {
    const std::string path = folder / "data";
    expect_failure(co_await ending_of(file::open(path)), std::errc::no_such_file_or_directory, "open " + path);
    expect_failure(co_await ending_of(file::open(folder / "")), std::errc::is_a_directory);
    co_await file::open(path, {.write = true, .create_new = true, .mode = 0600});
    expect(std::filesystem::status(path).permissions() == std::filesystem::perms(0600));
    expect_failure(co_await ending_of(file::open(path, {.write = true, .create_new = true})), std::errc::file_exists);
    co_await write_file(path, "a");
    co_await append_file(path, "b");
    co_await (co_await file::open(path, {.append = true})).write_all("c");
    expect_failure(co_await ending_of(file::open(path, {.truncate = true})), std::errc::invalid_argument);
    expect_failure(co_await ending_of(file::create(path + '\0' + "x")), std::errc::invalid_argument, "\\0x");
    file for_reading = co_await file::open(path);
    expect_failure(co_await ending_of(for_reading.write("x")), std::errc::bad_file_descriptor, "write " + path);
    expect_eq(co_await read_file(path), "abc");
  });
}

TEST_CASE("whole files are read whatever size they claim, up to a limit") {
  const scratch_folder folder;
  on_runtime({.procs = 1}, [&]() -> task<> {
    for (const std::size_t size : {0, 511, 512, 300'000}) {
      const std::string contents = noise(size);
      co_await write_file(folder / "data", contents);
      expect(co_await read_file(folder / "data", size) == contents);
      if (size != 0)
        expect_failure(co_await ending_of(read_file(folder / "data", size - 1)), std::errc::file_too_large);
    }
    expect_contains(co_await read_file("/proc/self/status"), "nonvoluntary_ctxt_switches");
    expect_failure(co_await ending_of(read_file("/dev/zero", 100'000)), std::errc::file_too_large, "/dev/zero");
  });
}

TEST_CASE("offsets go beyond 4 GiB") {
  const scratch_folder folder;
  on_runtime({.procs = 1}, [&]() -> task<> {
    constexpr std::uint64_t far = (std::uint64_t{5} << 30) + 1;
    file sparse = co_await file::create(folder / "sparse");
    co_await sparse.write_all_at("far", far);
    expect_eq(co_await sparse.size(), far + 3);
    std::string room(4, '.');
    co_await sparse.read_exact_at(room, far - 1);
    expect_eq(room, std::string("\0far", 4));
    expect_failure(co_await ending_of(sparse.read_at(room, UINT64_MAX)), std::errc::invalid_argument);
  });
}

TEST_CASE("a full disk, a short write and a failed close are reported") {
  const scratch_folder folder;
  on_runtime({.procs = 1}, [&]() -> task<> {
    expect_failure(co_await ending_of(write_file("/dev/full", "x")), std::errc::no_space_on_device, "/dev/full");
    file data = co_await file::create(folder / "data");
    const auto before = std::signal(SIGXFSZ, SIG_IGN);
    {
      const scoped_limit limit(RLIMIT_FSIZE, 4);
      expect_eq(co_await data.write_at("123456", 0), 4);
      expect((co_await as_result(data.write_all("123456"))).error() == std::errc::file_too_large);
    }
    std::signal(SIGXFSZ, before);
    ::close(data.native_handle());
    expect_failure(co_await ending_of(data.close()), std::errc::bad_file_descriptor, "close " + data.path());
  });
}

TEST_CASE("a file call allocates nothing, even when as_result gives its failure") {
  on_runtime({.procs = 1}, []() -> task<> {
    file zeros = co_await file::open("/dev/zero");
    std::array<char, 64> room{};
    const long before = allocation_count();
    for (int i = 0; i < 500; ++i) {
      co_await zeros.read_exact(room);
      expect(!co_await as_result(zeros.write(room)));
    }
    expect_at_most(allocation_count() - before, 40);  // a spare thread may be made meanwhile
  });
}

TEST_CASE("a cancelled task makes no file call") {
  const scratch_folder folder;
  on_runtime({.procs = 1}, [&]() -> task<> {
    file data = co_await file::create(folder / "data");
    co_await scope([&](task_group& group) {
      group.cancel();
      group.spawn(data.write_all("x"));
      group.spawn(write_file(folder / "other", "x"));
    });
    expect_eq(co_await data.size(), 0);
    expect(!std::filesystem::exists(folder / "other"));
  });
}

TEST_CASE("a FIFO waits for its other end, whichever comes first") {
  const scratch_folder folder;
  const std::string path = folder / "fifo";
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const std::string sent = noise(300'000);
  on_each_poller([&]() -> task<> {
    auto reading = spawn(read_file(path));
    co_await settle();
    co_await write_file(path, sent);
    expect(co_await reading == sent);

    auto writing = spawn(write_file(path, sent));
    co_await settle();
    expect(co_await read_file(path) == sent);
    co_await writing;

    auto unread = spawn(ending_of(write_file(path, sent)));
    std::array<char, 1> room{};
    co_await (co_await file::open(path)).read_exact(room);
    expect_failure(co_await unread, std::errc::broken_pipe, path);
  });
}

TEST_CASE("a FIFO whose other end never comes holds up no time-out and no shutdown") {
  const scratch_folder folder;
  for (const char* name : {"unwritten", "unread"}) REQUIRE(mkfifo((folder / name).c_str(), 0600) == 0);
  on_each_size([&]() -> task<> {
    spawn(read_file(folder / "unwritten"));
    spawn(write_file(folder / "unread", "x"));
    expect_failure(co_await ending_of(timeout(2ms, read_file(folder / "unwritten"))), std::errc::timed_out);
    expect_failure(co_await ending_of(timeout(2ms, write_file(folder / "unread", "x"))), std::errc::timed_out);
  });
}

TEST_CASE("a read that is raced has either won or read nothing, on a disk and on a FIFO") {
  const scratch_folder folder;
  REQUIRE(::mkfifo((folder / "fifo").c_str(), 0600) == 0);
  on_each_size([&]() -> task<> {
    const std::string bytes = noise(200);
    for (const char* name : {"plain", "fifo"}) {
      file sink = co_await file::create(folder / name);
      file source = co_await file::open(folder / name);
      co_await sink.write_all(bytes);
      co_await sink.close();
      std::string got;
      for (std::array<char, 1> letter{};;) {
        const auto first = co_await race([] {}, source.read(letter));
        if (first.index() == 0) continue;
        if (std::get<1>(first) == 0) break;
        got += letter[0];
      }
      expect(got == bytes);
    }
  });
}

TEST_CASE("a write_file that is cancelled once it has opened the file still finishes") {
  const scratch_folder folder;
  const std::string contents = noise(4096);
  on_each_size([&]() -> task<> {
    const auto keep_saving = [&]() -> task<> {
      for (;;) co_await write_file(folder / "state", contents);
    };
    co_await write_file(folder / "state", contents);
    for (int round = 0; round < 30; ++round) {
      expect_failure(co_await ending_of(timeout(round * 20us, keep_saving)), std::errc::timed_out);
      expect_eq(std::filesystem::file_size(folder / "state"), contents.size());
    }
  });
}

TEST_CASE("replace_file swaps the contents in one step, through a link, and keeps the permissions") {
  namespace fs = std::filesystem;
  const scratch_folder folder;
  on_runtime({.procs = 1}, [&]() -> task<> {
    fs::create_symlink("state", folder / "link");
    co_await replace_file(folder / "link", "old");
    fs::permissions(folder / "state", fs::perms(0640));
    file opened_before = co_await file::open(folder / "state");
    co_await replace_file(folder / "link", "the new");
    expect_eq(co_await read_file(folder / "state"), "the new");
    expect_eq(co_await opened_before.size(), 3);
    expect(fs::is_symlink(folder / "link") && fs::status(folder / "state").permissions() == fs::perms(0640));

    expect_failure(co_await ending_of(replace_file(folder / "missing/state", "")), std::errc::no_such_file_or_directory,
                   "missing/state");
    expect_eq(mkfifo((folder / "fifo").c_str(), 0600), 0);
    expect_failure(co_await ending_of(replace_file(folder / "fifo", "")), std::errc::operation_not_supported);
    expect_eq(std::distance(fs::directory_iterator(folder / ""), {}), 3);
  });
}

}  // namespace
}  // namespace plait::test
