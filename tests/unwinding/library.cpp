// What a program shares with the C++ library: exceptions, streams, types' identities and thread-local data.
#include <iomanip>
#include <iostream>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>

struct Full : std::streambuf {
  int overflow(int) override { throw std::length_error("no room"); }
};

int main() {
  std::map<std::string, int> numbers;
  std::istringstream words("12 x 99999999999 -4");
  for (std::string word; words >> word;) try {
    numbers[word] = std::stoi(word);
  } catch (const std::invalid_argument &caught) {
    std::cout << "invalid: " << caught.what() << '\n';
  } catch (const std::exception &caught) {
    std::cout << typeid(caught).name() << '\n';
  }
  for (auto &[word, number] : numbers) std::cout << std::setw(6) << word << std::setprecision(3) << ' ' << number / 7.0 << '\n';

  // The library catches this, and throws it again.
  Full full;
  std::ostream stream(&full);
  stream.exceptions(std::ios::badbit);
  try { stream << 5; } catch (const std::length_error &caught) { std::cout << caught.what() << stream.bad() << '\n'; }

  std::once_flag once;
  std::thread([&] { std::call_once(once, [] { std::cout << "once" << std::endl; }); }).join();
}
