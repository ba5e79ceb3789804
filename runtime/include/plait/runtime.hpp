// Tasks, the runtime, timers, cancellation and structured concurrency.
#pragma once

#include <plait/runtime/as_result.hpp>
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/cancel_on.hpp>
#include <plait/runtime/clock.hpp>
#include <plait/runtime/errors.hpp>
#include <plait/runtime/generator.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/log_pattern.hpp>
#include <plait/runtime/options.hpp>
#include <plait/runtime/parallel.hpp>
#include <plait/runtime/placement.hpp>
#include <plait/runtime/race.hpp>
#include <plait/runtime/runtime.hpp>
#include <plait/runtime/scope.hpp>
#include <plait/runtime/select.hpp>
#include <plait/runtime/shield.hpp>
#include <plait/runtime/sleep.hpp>
#include <plait/runtime/spawn.hpp>
#include <plait/runtime/stats.hpp>
#include <plait/runtime/task.hpp>
#include <plait/runtime/task_local.hpp>
#include <plait/runtime/this_task.hpp>
#include <plait/runtime/timeout.hpp>
#include <plait/runtime/trace.hpp>
#include <plait/runtime/when_all.hpp>
