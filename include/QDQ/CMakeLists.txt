# Folders with TableGen sources.
add_subdirectory(Dialect/QDQ)
