#include "tests/support/folder.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace tarn::test {

WithFolder::WithFolder() {
  std::string pattern = testing::TempDir() + "tarn-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  folder = pattern;
}

WithFolder::~WithFolder() { std::filesystem::remove_all(folder); }

std::filesystem::path WithFolder::write(const std::filesystem::path& name,
                                        const std::string& bytes) const {
  const std::filesystem::path path = folder / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string WithFolder::read(const std::filesystem::path& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(folder / name, std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace tarn::test
