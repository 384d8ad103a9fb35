qdq_add_library(Compiler MLIR
  AvoidSpills.cpp
  CPUPipeline.cpp
  Compile.cpp
  EditFunction.cpp
  EntryFunction.cpp
  Export/BufferTable.cpp
  Export/EqualConstants.cpp
  Export/ExportPlan.cpp
  Export/Slabs.cpp
  Export/ValueTable.cpp
  GPUPipeline.cpp
  Given/CheckMemory.cpp
  Given/GivenPlan.cpp
  Legalize.cpp
  ModelFile.cpp
  NodeRanks.cpp
  PlanPipeline.cpp
  Registration.cpp
  Report/MatrixUnitMiss.cpp
  Report/Modules.cpp
  Report/Overview.cpp
  Report/Page.cpp
  Report/PageChart.cpp
  Report/PrintJSON.cpp
  Report/PrintText.cpp
  Report/Report.cpp
  Report/Traffic.cpp
  States.cpp
  Tuning/Contest.cpp
  Tuning/Stopwatch.cpp
  Tuning/Tune.cpp

  LINK
  QDQ::Dialect
  QDQ::Import
  QDQ::LinalgToCPU
  QDQ::LinalgToGPU
  QDQ::MlirC
  QDQ::QDQToLinalg
  QDQ::QuantToQDQ
  QDQ::Runtime
  QDQ::Target
  QDQ::Transforms
  )

# The report's page is written as HTML and CSS, and compiled in as strings.
foreach(name Page.html Module.html Page.css)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Report/${name})
  file(READ Report/${name} text)
  file(CONFIGURE OUTPUT Report/${name}.inc CONTENT "R\"qdq(@text@)qdq\"\n" @ONLY)
endforeach()
set_source_files_properties(Report/Page.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
