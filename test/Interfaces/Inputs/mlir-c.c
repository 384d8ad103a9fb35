// Usage: qdq-mlir-c-test handle|dialects|compiler PIPELINE FILE

#include "QDQ-c/Dialects.h"

#include "mlir-c/Pass.h"

#include <stdio.h>
#include <string.h>

static void print(MlirStringRef text, void *unused) {
  fwrite(text.data, 1, text.length, stdout);
}

int main(int argc, char **argv) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  if (strcmp(argv[1], "handle") == 0)
    mlirDialectHandleInsertDialect(mlirGetDialectHandle__qdq__(), registry);
  else if (strcmp(argv[1], "dialects") == 0)
    mlirQDQRegisterDialects(registry);
  else
    mlirQDQRegisterCompiler(registry);
  mlirQDQRegisterPasses();

  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirContextGetOrLoadDialect(context, mlirStringRefCreateFromCString("qdq"));
  MlirModule module = mlirModuleCreateParseFromFile(
      context, mlirStringRefCreateFromCString(argv[3]));
  MlirPassManager passes = mlirPassManagerCreate(context);
  if (mlirModuleIsNull(module) ||
      mlirLogicalResultIsFailure(mlirParsePassPipeline(
          mlirPassManagerGetAsOpPassManager(passes),
          mlirStringRefCreateFromCString(argv[2]), print, NULL)) ||
      mlirLogicalResultIsFailure(
          mlirPassManagerRunOnOp(passes, mlirModuleGetOperation(module))))
    return 1;
  mlirOperationPrint(mlirModuleGetOperation(module), print, NULL);

  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
  return 0;
}
