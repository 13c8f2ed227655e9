# Configure with -DLINK=FOLDER, the folder that `adamant-ml export --name link` wrote.
cmake_minimum_required(VERSION 3.16)
project(feed C)

find_package(CycloneDDS REQUIRED)
idlc_generate(TARGET scan FILES feed.idl WARNINGS no-implicit-extensibility)

file(GLOB selector "${LINK}/*.c")
add_executable(feed main.c ${selector})
target_include_directories(feed PRIVATE "${LINK}")
target_link_libraries(feed scan CycloneDDS::ddsc m)
