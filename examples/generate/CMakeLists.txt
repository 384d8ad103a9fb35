cmake_minimum_required(VERSION 3.25)
project(Generate LANGUAGES C)

find_package(QDQ 0.1 REQUIRED COMPONENTS C)

add_executable(generate generate.c)
target_link_libraries(generate PRIVATE QDQ::C)
