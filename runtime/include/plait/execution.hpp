// Joins plait to senders and receivers: `get_scheduler(rt)`, `as_sender(work)`, and `co_await sender` in a task.
// It needs NVIDIA's stdexec on the include path, or a standard library that has `std::execution`.
#pragma once

#include <plait/runtime.hpp>
#include <plait/runtime/execution/await_sender.hpp>
#include <plait/runtime/execution/scheduler.hpp>
#include <plait/runtime/execution/work_sender.hpp>
