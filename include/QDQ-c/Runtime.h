//===- Runtime.h - Runs a bundle from C -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The library is libQDQ.so, and QDQ::C to CMake. It does not load MLIR.
//
// A function that can fail returns null on success, and otherwise an error that
// the caller must destroy. A model may be used by one thread at a time.

#ifndef QDQ_C_RUNTIME_H
#define QDQ_C_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using)

typedef struct QDQError QDQError;
typedef struct QDQModel QDQModel;

typedef enum QDQDevice {
  /// The CPU for a bundle that was built for it; else the AMD GPU if there is
  /// one; else the emulator.
  QDQDeviceAuto,
  QDQDeviceHip,
  QDQDeviceEmulator,
  QDQDeviceCpu,
} QDQDevice;

/// Later releases only add to the end.
typedef enum QDQElementType {
  QDQTypeBool,
  QDQTypeI2,
  QDQTypeU2,
  QDQTypeI4,
  QDQTypeU4,
  QDQTypeI8,
  QDQTypeU8,
  QDQTypeI16,
  QDQTypeU16,
  QDQTypeI32,
  QDQTypeU32,
  QDQTypeI64,
  QDQTypeU64,
  QDQTypeF4E2M1FN,
  QDQTypeF8E4M3FN,
  QDQTypeF8E4M3FNUZ,
  QDQTypeF8E5M2,
  QDQTypeF8E5M2FNUZ,
  QDQTypeF8E8M0FNU,
  QDQTypeF16,
  QDQTypeBF16,
  QDQTypeF32,
  QDQTypeF64,
} QDQElementType;

/// An input or an output. Its data is row-major, and 4- and 2-bit elements are
/// packed over the flattened tensor, low bits first.
typedef struct QDQTensorInfo {
  /// In UTF-8.
  const char *name;
  QDQElementType elementType;
  /// As in `u4` or `f32`.
  const char *elementTypeName;
  size_t rank;
  const int64_t *shape;
  size_t byteSize;
} QDQTensorInfo;

/// Host memory, whose size must be its tensor's `byteSize`.
typedef struct QDQInput {
  const void *data;
  size_t byteSize;
} QDQInput;

typedef struct QDQOutput {
  void *data;
  size_t byteSize;
} QDQOutput;

// NOLINTEND(modernize-use-using)

/// The text lives as long as the error.
const char *qdqErrorGetMessage(const QDQError *error);
/// Accepts null.
void qdqErrorDestroy(QDQError *error);

/// Loads the bundle in `folder` onto a device. On failure, `*model` is null.
QDQError *qdqModelLoad(const char *folder, QDQDevice device, QDQModel **model);
/// The same, with the number of threads that the CPU or the emulator runs on.
/// Zero, which `qdqModelLoad` uses, means one for each core.
QDQError *qdqModelLoadWithThreads(const char *folder, QDQDevice device,
                                  unsigned threads, QDQModel **model);
/// Accepts null.
void qdqModelDestroy(QDQModel *model);

/// Never `QDQDeviceAuto`.
QDQDevice qdqModelGetDevice(const QDQModel *model);

size_t qdqModelGetNumInputs(const QDQModel *model);
size_t qdqModelGetNumOutputs(const QDQModel *model);
/// Null if `index` is out of range. The result lives as long as the model.
const QDQTensorInfo *qdqModelGetInput(const QDQModel *model, size_t index);
const QDQTensorInfo *qdqModelGetOutput(const QDQModel *model, size_t index);

/// Runs the model to its end. On failure, no output has been written to. An
/// output may overlap nothing else: the CPU computes in the memory that it is
/// given, without allocating.
QDQError *qdqModelRun(QDQModel *model, const QDQInput *inputs, size_t numInputs,
                      const QDQOutput *outputs, size_t numOutputs);

#ifdef __cplusplus
}
#endif

#endif // QDQ_C_RUNTIME_H
