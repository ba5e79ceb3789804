// HTTP/1.1 and HTTP/2, as a server and as a client. docs/http.md is the manual.
#pragma once

#include <plait/http/body.hpp>
#include <plait/http/client.hpp>
#include <plait/http/diagnostics.hpp>
#include <plait/http/errors.hpp>
#include <plait/http/events.hpp>
#include <plait/http/form.hpp>
#include <plait/http/headers.hpp>
#include <plait/http/request.hpp>
#include <plait/http/response.hpp>
#include <plait/http/router.hpp>
#include <plait/http/server.hpp>
#include <plait/http/websocket.hpp>
#include <plait/io.hpp>
#include <plait/runtime.hpp>
#include <plait/sync.hpp>
#include <plait/tls.hpp>
