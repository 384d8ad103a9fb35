# What is installed beside the targets: headers, the CMake package, the manual.

include(CMakePackageConfigHelpers)

install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE
  FILES_MATCHING PATTERN *.h PATTERN *.td PATTERN *.h.inc
  PATTERN CMakeFiles EXCLUDE)

set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/qdq)
install(DIRECTORY docs examples DESTINATION ${doc_dir} PATTERN __pycache__ EXCLUDE)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION ${doc_dir})
install(FILES LICENSE DESTINATION ${doc_dir} RENAME copyright)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/QDQ)
install(EXPORT QDQTargets NAMESPACE QDQ:: DESTINATION ${package_dir})
if(NOT QDQ_DIALECT_ONLY)
  install(EXPORT QDQStandalone NAMESPACE QDQ:: DESTINATION ${package_dir})
endif()
get_property(installed_libraries GLOBAL PROPERTY QDQ_INSTALLED_LIBRARIES)
configure_file(cmake/QDQConfig.cmake.in QDQConfig.cmake @ONLY)
write_basic_package_version_file(QDQConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/QDQConfig.cmake
  ${PROJECT_BINARY_DIR}/QDQConfigVersion.cmake
  DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_NAME qdq)
  set(CPACK_PACKAGE_CONTACT "The QDQ project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  # The tools depend on the libraries that they load. Only embedding needs more.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # dpkg-shlibdeps misses this one, since it is reached through a link.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libllvm${LLVM_VERSION_MAJOR})
  string(JOIN ", " CPACK_DEBIAN_PACKAGE_SUGGESTS
    llvm-${LLVM_VERSION_MAJOR}-dev libmlir-${LLVM_VERSION_MAJOR}-dev
    mlir-${LLVM_VERSION_MAJOR}-tools liblld-${LLVM_VERSION_MAJOR}-dev
    libonnx-dev libprotobuf-dev)
  include(CPack)
endif()
