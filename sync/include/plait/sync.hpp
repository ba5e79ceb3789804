// Channels, locks, and the other ways for tasks to wait for each other.
#pragma once

#include <plait/runtime.hpp>
#include <plait/sync/event.hpp>
#include <plait/sync/wait_group.hpp>
