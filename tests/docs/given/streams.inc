extern plait::tcp_stream client, server;
std::size_t parse(std::string_view bytes);
