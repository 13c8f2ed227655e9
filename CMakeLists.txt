cmake_minimum_required(VERSION 3.18)
project(adamant VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
file(GLOB ADAMANT_SOURCES CONFIGURE_DEPENDS native/src/*.c)

if(SKBUILD)
  include(native/python/module.cmake)
else()
  include(native/install/library.cmake)
endif()
