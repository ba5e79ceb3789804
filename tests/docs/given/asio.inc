#include <plait/asio.hpp>
#include <asio.hpp>
extern asio::ip::tcp::socket socket;
extern std::string reply;
plait::task<int> work(int n);
