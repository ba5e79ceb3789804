// Another library's coroutine cannot await anything of plait's, which would resume it outside a task.
#include <plait/runtime.hpp>
#include <plait/sync.hpp>

using namespace std::chrono_literals;

/// A type for each line, since a compiler reports a failed template only once.
template <int Line>
struct eager {
  struct promise_type {
    eager get_return_object();
    std::suspend_never initial_suspend();
    std::suspend_never final_suspend() noexcept;
    void return_void();
    void unhandled_exception();
  };
};

extern plait::join_handle<int> job;
extern plait::future<int> answer;
extern plait::channel<int> ch;
extern plait::mutex lock;
extern plait::generator<int> numbers;
plait::task<int> job_that_returns();

eager<0> f0() { (void)co_await job; }  // error: spawn a plait::task
eager<1> f1() { (void)co_await job_that_returns(); }  // error: spawn a plait::task
eager<2> f2() { (void)co_await ch.recv(); }  // error: spawn a plait::task
eager<3> f3() { (void)co_await lock.lock(); }  // error: spawn a plait::task
eager<4> f4() { (void)co_await plait::sleep(1s); }  // error: spawn a plait::task
eager<5> f5() { (void)co_await plait::yield(); }  // error: spawn a plait::task
eager<6> f6() { (void)co_await plait::blocking([] {}); }  // error: spawn a plait::task
eager<7> f7() { (void)co_await plait::timeout(1s, job_that_returns()); }  // error: spawn a plait::task
eager<8> f8() { (void)co_await plait::as_result(ch.recv()); }  // error: spawn a plait::task
eager<9> f9() { (void)co_await numbers.next(); }  // error: spawn a plait::task
eager<10> f10() { (void)co_await plait::race(ch.recv(), job_that_returns()); }  // error: spawn a plait::task
eager<11> f11() { (void)co_await answer; }  // error: spawn a plait::task
