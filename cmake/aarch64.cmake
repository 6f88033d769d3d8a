# A toolchain file for AArch64 Linux, with Debian's cross compiler. Tests run under qemu-user.
# Name the folder that holds the arm64 libraries in CMAKE_PREFIX_PATH, unless they are installed.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
