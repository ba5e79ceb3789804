// Many copies of plait in one process.
#include <dlfcn.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "embedding/loops.hpp"
#include "runtime/common.hpp"

namespace plait::test {
namespace {

/// A loop that makes no system call sleeps only if the timer signal has stopped it.
bool one_is_stopped(const loop_threads& threads) {
  const auto sleeps = [](pid_t thread) {
    std::string line;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), line);
    return line.find(") S") != std::string::npos;
  };
  return eventually([&] { return threads[0] != 0 && threads[1] != 0 && (sleeps(threads[0]) || sleeps(threads[1])); });
}

void* load_copy(int number) {
  const std::string copy = PLAIT_TEST_PLUGIN "." + std::to_string(::getpid()) + '.' + std::to_string(number);
  std::filesystem::copy_file(PLAIT_TEST_PLUGIN, copy, std::filesystem::copy_options::overwrite_existing);
  void* const plugin = ::dlopen(copy.c_str(), RTLD_NOW | RTLD_LOCAL);
  std::filesystem::remove(copy);
  if (plugin == nullptr) FAIL(::dlerror());  // NOLINT(concurrency-mt-unsafe)
  return plugin;
}

bool call(void* plugin, loop_observer observe) {
  return reinterpret_cast<decltype(&with_two_loops)>(::dlsym(plugin, "plugin_with_two_loops"))(observe);
}

TEST_CASE("forty plug-ins load, each still stops its long tasks, and closing them harms nobody") {
  const loop_observer nothing = [](const loop_threads& /*threads*/) { return true; };
  with_two_loops(nothing);
  std::vector<void*> plugins;
  for (int number = 0; number < scaled(40); ++number) {
    plugins.push_back(load_copy(number));
    // From a thread that ends, since one that has used a plug-in's thread-locals would keep it loaded.
    std::jthread(call, plugins.back(), nothing).join();
  }
  for (void* plugin : plugins) std::jthread([=] { expect(call(plugin, one_is_stopped)); }).join();
  for (void* plugin : plugins) CHECK(::dlclose(plugin) == 0);
  CHECK(std::raise(SIGURG) == 0);
  CHECK(with_two_loops(one_is_stopped));
  report_expectations();
}

}  // namespace
}  // namespace plait::test
