// How failures are reported: `cancelled` for cancellation, and `result` for an error code that is not thrown.
#pragma once

#include <plait/runtime/cancelled.hpp>
#include <plait/runtime/result.hpp>
