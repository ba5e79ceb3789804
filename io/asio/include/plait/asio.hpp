// The bridge to Asio, standalone or Boost's: see flavour.hpp. Beast's WebSocket also needs <plait/asio/beast.hpp>.
#pragma once

#include <plait/asio/async_spawn.hpp>
#include <plait/asio/context.hpp>
#include <plait/asio/stream.hpp>
#include <plait/asio/use_task.hpp>
#include <plait/runtime.hpp>
