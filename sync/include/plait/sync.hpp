// Channels, locks, and the other ways for tasks to wait for each other.
#pragma once

#include <plait/runtime.hpp>
#include <plait/sync/barrier.hpp>
#include <plait/sync/broadcast.hpp>
#include <plait/sync/channel.hpp>
#include <plait/sync/condition_variable.hpp>
#include <plait/sync/event.hpp>
#include <plait/sync/mutex.hpp>
#include <plait/sync/once.hpp>
#include <plait/sync/promise.hpp>
#include <plait/sync/rate_limiter.hpp>
#include <plait/sync/resource_pool.hpp>
#include <plait/sync/semaphore.hpp>
#include <plait/sync/shared_mutex.hpp>
#include <plait/sync/wait_group.hpp>
#include <plait/sync/watch.hpp>
