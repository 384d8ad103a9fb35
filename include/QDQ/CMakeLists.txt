# Folders with TableGen sources.
add_subdirectory(Dialect/QDQ)
add_subdirectory(Conversion/QDQToLinalg)
add_subdirectory(Transforms)
add_subdirectory(Conversion/QuantToQDQ)
