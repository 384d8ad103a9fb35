# Folders with TableGen sources.
add_subdirectory(Dialect/Plan)
add_subdirectory(Dialect/QDQ)
add_subdirectory(Conversion/QDQToLinalg)
add_subdirectory(Transforms)
add_subdirectory(Conversion/QuantToQDQ)
add_subdirectory(Conversion/LinalgToCPU)
add_subdirectory(Conversion/LinalgToGPU)
add_subdirectory(Target)
