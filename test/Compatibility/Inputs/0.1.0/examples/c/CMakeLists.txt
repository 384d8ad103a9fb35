cmake_minimum_required(VERSION 3.25)
project(RunBundle LANGUAGES C)

find_package(QDQ 0.1 REQUIRED COMPONENTS C)

add_executable(run-bundle run-bundle.c)
target_link_libraries(run-bundle PRIVATE QDQ::C)
