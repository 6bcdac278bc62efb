# Exports a model as part of the build, and links a C program with it.
cmake_minimum_required(VERSION 3.16)
project(predict C)

find_program(TILEWRIGHT tilewright)
set(MODEL ${CMAKE_CURRENT_SOURCE_DIR}/../pytorch/mlp_embedded_weights.mlir)

add_custom_command(
  OUTPUT mlp.h mlp.o libmlp.so mlp.weights
  COMMAND ${TILEWRIGHT} export ${MODEL} -o mlp --shared --weights-file
          --target x86-64 --also-target x86-64-v3 --also-target x86-64-v4
  DEPENDS ${MODEL}
  VERBATIM)

add_executable(predict main.c mlp.h)
target_include_directories(predict PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(predict PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/libmlp.so)
