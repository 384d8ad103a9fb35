cmake_minimum_required(VERSION 3.25)
project(Embed LANGUAGES C CXX)

find_package(QDQ 0.1 REQUIRED COMPONENTS Pipelines)

add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE QDQ::Pipelines)
