extern plait::tcp_stream client;
std::size_t parse(std::string_view bytes);
