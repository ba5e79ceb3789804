plait::task<> fetch(int page, std::vector<std::string>& pages);
