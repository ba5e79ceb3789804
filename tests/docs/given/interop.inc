#include <functional>
extern plait::runtime rt;
plait::task<int> work(int n);
void legacy_look_up(const std::string& name, std::function<void(int)> done);
void use(const std::string& text);
