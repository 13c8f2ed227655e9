cmake_minimum_required(VERSION 3.18)
project(reload LANGUAGES CXX)

find_package(adamant 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(reload reload.cpp)
target_compile_features(reload PRIVATE cxx_std_17)
target_link_libraries(reload PRIVATE adamant::adamant Threads::Threads)
